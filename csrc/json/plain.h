// Finds the bytes that stand for themselves in a JSON string, eight at a time. A test leaves its
// verdict on each byte in that byte's high bit.
#pragma once

#include "base/buffer.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

// Printable ASCII, but for `"` and `\`.
static inline bool json_is_plain(unsigned char byte) {
  return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

// The first byte is the lowest.
static inline uint64_t json_word_at(const char *at) {
  uint64_t word;
  memcpy(&word, at, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  return word;
}

static inline uint64_t json_plain_bytes(uint64_t word) {
  uint64_t low = word & EACH_BYTE(0x7F);
  uint64_t printable = low + EACH_BYTE(0x80 - ' ');
  uint64_t not_quote = (low ^ EACH_BYTE('"')) + EACH_BYTE(0x7F);
  uint64_t not_backslash = (low ^ EACH_BYTE('\\')) + EACH_BYTE(0x7F);
  return ~word & printable & not_quote & not_backslash;
}

// Finds the first byte that is not plain, or the end.
static inline const char *json_skip_plain(const char *at, const char *end) {
  for (; end - at >= 8; at += 8) {
    uint64_t others = ~json_plain_bytes(json_word_at(at)) & EACH_BYTE(0x80);
    if (others) return at + __builtin_ctzll(others) / 8;
  }
  while (at < end && json_is_plain((unsigned char)*at)) at++;
  return at;
}

// Passes most of a stretch of plain bytes and valid two-byte characters. Alphabets such as Greek,
// Cyrillic and Arabic mix the two too finely for a branch on each.
static inline const char *json_skip_alphabetic(const char *at, const char *end) {
  while (end - at >= 8) {
    uint64_t word = json_word_at(at);
    uint64_t not_overlong = (word & EACH_BYTE(0x1E)) + EACH_BYTE(0x7F);
    uint64_t firsts = word & word << 1 & ~(word << 2) & not_overlong & EACH_BYTE(0x80);
    uint64_t seconds = word & ~(word << 1) & EACH_BYTE(0x80);
    uint64_t others = ~(json_plain_bytes(word) | firsts | seconds) & EACH_BYTE(0x80);
    if (others || seconds != firsts << 8) break;
    at += 8 - (firsts >> 63);
  }
  return at;
}
