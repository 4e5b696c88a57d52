#include "base/utf8.h"

size_t utf8_read_any(Text text, uint32_t *character) {
  const unsigned char *bytes = (const unsigned char *)text.data;
  unsigned lead = bytes[0];
  *character = lead < 0x80 ? lead : UTF8_INVALID;
  if (lead < 0xC2 || lead > 0xF4) return 1;

  size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  uint32_t value = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; i++) {
    if (i == text.size || bytes[i] < low || bytes[i] > high) return i;
    value = value << 6 | (bytes[i] & 0x3FU);
    low = 0x80;
    high = 0xBF;
  }
  *character = value;
  return size;
}

static inline uint32_t take_character(Text *text) {
  uint32_t character;
  size_t size = utf8_read(*text, &character);
  text->data += size;
  text->size -= size;
  return character;
}

bool utf8_is_valid(Text text) {
  while (text.size > 0)
    if (take_character(&text) == UTF8_INVALID) return false;
  return true;
}

static bool is_space(uint32_t c) {
  if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

bool utf8_is_blank(Text text) {
  while (text.size > 0)
    if (!is_space(take_character(&text))) return false;
  return true;
}

enum { BLOCK = 128, LOOK_BACK = 3 };

// Counts the characters that begin in a block, or returns 0 if it breaks a rule. The block must
// begin with a character, and have LOOK_BACK bytes before it. With no branch, and a fixed length,
// the compiler does many bytes at once.
static size_t count_block(const unsigned char *bytes) {
  unsigned char broken = 0, count = 0;
  for (int i = 0; i < BLOCK; i++) {
    unsigned char byte = bytes[i], last = bytes[i - 1];
    unsigned char continues = (signed char)byte < -0x40;
    unsigned char must_continue = (last >= 0xC0) | (bytes[i - 2] >= 0xE0) | (bytes[i - 3] >= 0xF0);
    unsigned char is_overlong = ((byte & 0xFE) == 0xC0) | ((last == 0xE0) & (byte < 0xA0)) |
                                ((last == 0xF0) & (byte < 0x90));
    unsigned char is_no_character =
        (byte > 0xF4) | ((last == 0xED) & (byte >= 0xA0)) | ((last == 0xF4) & (byte >= 0x90));
    broken |= (continues ^ must_continue) | is_overlong | is_no_character;
    count += continues ^ 1;
  }
  return broken ? 0 : count;
}

static bool is_continuation(char byte) {
  return (byte & 0xC0) == 0x80;
}

size_t utf8_prefix_size(Text text, size_t count) {
  Text rest = text;
  for (size_t slow_steps = LOOK_BACK; count > 0 && rest.size > count;) {
    bool by_block = slow_steps == 0 && count >= BLOCK && !is_continuation(rest.data[0]);
    size_t counted = by_block ? count_block((const unsigned char *)rest.data) : 0;
    if (counted > 0) {
      // The block's last character may be unfinished, so the next begins with it.
      size_t size = BLOCK - 1;
      while (is_continuation(rest.data[size])) size--;
      rest = (Text){rest.data + size, rest.size - size};
      count -= counted - 1;
    } else {
      slow_steps = by_block ? BLOCK : slow_steps - (slow_steps > 0);
      take_character(&rest);
      count--;
    }
  }
  return count > 0 ? text.size : text.size - rest.size;
}
