// Steps over single JSON tokens, checking each.
#pragma once

#include "base/buffer.h"
#include "base/utf8.h"

typedef struct {
  const char *at, *end;
  bool saw_escape, saw_nul; // the last string held a backslash, and \u0000
} Scan;

static inline bool skip_one_of(Scan *scan, const char *bytes) {
  if (scan->at == scan->end) return false;
  while (*bytes && *bytes != *scan->at) bytes++;
  if (!*bytes) return false;
  scan->at++;
  return true;
}

static inline bool skip_word(Scan *scan, Text word) {
  if ((size_t)(scan->end - scan->at) < word.size || memcmp(scan->at, word.data, word.size) != 0)
    return false;
  scan->at += word.size;
  return true;
}

static inline bool skip_digits(Scan *scan) {
  const char *first = scan->at;
  while (scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9') scan->at++;
  return scan->at > first;
}

static inline bool skip_number(Scan *scan, bool *wide) {
  bool negative = skip_word(scan, TEXT("-"));
  const char *first = scan->at;
  if (!skip_word(scan, TEXT("0")) && !skip_digits(scan)) return false;
  const char *integer_end = scan->at;
  if (skip_word(scan, TEXT(".")) && !skip_digits(scan)) return false;
  if (skip_one_of(scan, "eE")) {
    skip_one_of(scan, "+-");
    if (!skip_digits(scan)) return false;
  }
  Text largest = negative ? TEXT("9223372036854775808") : TEXT("9223372036854775807");
  size_t digits = (size_t)(integer_end - first);
  *wide = scan->at == integer_end && digits >= largest.size &&
          (digits > largest.size || memcmp(first, largest.data, digits) > 0);
  return true;
}

// Skips the bytes of a string that stand for themselves. False if that is all the text.
static inline bool skip_plain(Scan *scan) {
  const unsigned char *at = (const unsigned char *)scan->at;
  const unsigned char *end = (const unsigned char *)scan->end;
  while (at < end && *at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\') at++;
  scan->at = (const char *)at;
  return at < end;
}

// Starts after the opening quote. json-c checks the escapes.
static inline const char *skip_string(Scan *scan) {
  scan->saw_escape = scan->saw_nul = false;
  while (skip_plain(scan)) {
    unsigned char byte = (unsigned char)*scan->at;
    if (byte < ' ') return "a raw control character in a string";
    if (byte >= 0x80) {
      uint32_t character;
      size_t size = utf8_read((Text){scan->at, (size_t)(scan->end - scan->at)}, &character);
      if (character == UTF8_INVALID) return "invalid UTF-8";
      scan->at += size;
      continue;
    }
    scan->at++;
    if (byte == '"') return NULL;
    scan->saw_escape = true;
    if (skip_word(scan, TEXT("u0000")))
      scan->saw_nul = true;
    else
      skip_one_of(scan, "\"\\");
  }
  return "an unfinished string";
}

static inline bool skip_literal(Scan *scan) {
  return skip_word(scan, TEXT("true")) || skip_word(scan, TEXT("false")) ||
         skip_word(scan, TEXT("null"));
}

static inline const char *skip_scalar(Scan *scan, bool *wide) {
  if (skip_word(scan, TEXT("\""))) return skip_string(scan);
  return skip_literal(scan) || skip_number(scan, wide) ? NULL : "an unexpected character";
}
