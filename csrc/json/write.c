#include "json/write.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static bool is_plain(unsigned char byte) {
  return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

// is_plain for eight bytes at once: any other byte sets or borrows into a high bit.
static bool all_plain(const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  uint64_t control = word - EACH_BYTE(' ');
  uint64_t quote = (word ^ EACH_BYTE('"')) - EACH_BYTE(1);
  uint64_t backslash = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);
  return ((word | control | quote | backslash) & EACH_BYTE(0x80)) == 0;
}

static void add_escape(Buffer *out, unsigned char byte) {
  static const char short_forms[128] = {
      ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
  static const char hex[] = "0123456789abcdef";
  char escape[] = {'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15]};
  if (short_forms[byte]) escape[1] = short_forms[byte];
  buffer_add(out, (Text){escape, short_forms[byte] ? 2 : sizeof escape});
}

bool json_add_escaped(Buffer *out, Text text) {
  const char *at = text.data, *end = at + text.size, *unwritten = at;
  bool valid = true;
  while (at < end) {
    while (end - at >= 8 && all_plain(at)) at += 8;
    while (at < end && is_plain((unsigned char)*at)) at++;
    if (at == end) break;

    uint32_t character;
    size_t size = utf8_read((Text){at, (size_t)(end - at)}, &character);
    if (character < 0x80 || character == UTF8_INVALID) {
      buffer_add(out, (Text){unwritten, (size_t)(at - unwritten)});
      unwritten = at + size;
      if (character == UTF8_INVALID) {
        buffer_add(out, TEXT("\xEF\xBF\xBD"));
        valid = false;
      } else {
        add_escape(out, (unsigned char)character);
      }
    }
    at += size;
  }
  buffer_add(out, (Text){unwritten, (size_t)(end - unwritten)});
  return valid;
}

bool json_add_string(Buffer *out, Text text) {
  buffer_add(out, TEXT("\""));
  bool valid = json_add_escaped(out, text);
  buffer_add(out, TEXT("\""));
  return valid;
}

void json_add_double(Buffer *out, double value) {
  if (fabs(value) < 0x1p63 && value == (double)(int64_t)value) {
    buffer_add_int(out, (int64_t)value);
    return;
  }
  char digits[40];
  for (int precision = 15; precision <= 17; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, value);
    if (strtod(digits, NULL) == value) break;
  }
  // The host's locale may spell the decimal point otherwise.
  size_t whole = strspn(digits, "-+0123456789e");
  buffer_add(out, (Text){digits, whole});
  if (digits[whole] == '\0') return;
  buffer_add(out, TEXT("."));
  buffer_add(out, text_of(digits + whole + strcspn(digits + whole, "0123456789")));
}
