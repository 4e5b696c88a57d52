// What digits and escapes stand for.
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool json_is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

// The byte that a backslash and this letter stand for, or 0.
static inline char json_escaped_byte(char letter) {
  static const char bytes[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                  ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
  return bytes[(unsigned char)letter];
}

// The value of four hexadecimal digits. Negative if they are anything else.
static inline int32_t json_code_unit(const char *digits) {
  static const uint8_t one_more[256] = {
      ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, //
      ['A'] = 11, 12, 13, 14, 15, 16,              //
      ['a'] = 11, 12, 13, 14, 15, 16,
  };
  const unsigned char *at = (const unsigned char *)digits;
  return (one_more[at[0]] - 1) * 0x1000 | (one_more[at[1]] - 1) * 0x100 |
         (one_more[at[2]] - 1) * 0x10 | (one_more[at[3]] - 1);
}
