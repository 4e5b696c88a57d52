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

size_t utf8_prefix_size(Text text, size_t count) {
  if (text.size <= count) return text.size;
  Text rest = text;
  for (; count > 0 && rest.size > 0; count--) take_character(&rest);
  return text.size - rest.size;
}
