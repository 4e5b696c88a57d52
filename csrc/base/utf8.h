#pragma once

#include "base/buffer.h"

#define UTF8_INVALID UINT32_MAX

size_t utf8_read_any(Text text, uint32_t *character);

// Reads the character that starts a non-empty text and returns its size in bytes. A broken
// sequence gives UTF8_INVALID and the size of its longest valid start, as Unicode recommends.
static inline size_t utf8_read(Text text, uint32_t *character) {
  // Nearly all text is made of the forms that need no further check.
  const unsigned char *bytes = (const unsigned char *)text.data;
  uint32_t lead = *character = bytes[0];
  if (lead < 0x80) return 1;
  uint32_t second = text.size >= 3 ? bytes[1] ^ 0x80U : 0xFF;
  if (second < 0x40 && lead >= 0xC2 && lead < 0xE0) {
    *character = (lead & 0x1F) << 6 | second;
    return 2;
  }
  if (second < 0x40 && lead > 0xE0 && lead < 0xED && (bytes[2] ^ 0x80U) < 0x40) {
    *character = (lead & 0x0F) << 12 | second << 6 | (bytes[2] ^ 0x80U);
    return 3;
  }
  uint32_t rare; // so that the caller's variable can stay in a register
  size_t size = utf8_read_any(text, &rare);
  *character = rare;
  return size;
}

bool utf8_is_valid(Text text);

// True when the text holds nothing but Unicode white space. Core skips such lines.
bool utf8_is_blank(Text text);

// The size in bytes of the text's first `count` characters.
size_t utf8_prefix_size(Text text, size_t count);
