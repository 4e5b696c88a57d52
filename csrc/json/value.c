#include "json/value.h"

#include <math.h>
#include <stdlib.h>

#include "json/characters.h"

enum { ESCAPE_SIZE = 6, REPLACEMENT = 0xFFFD };

static char *put_utf8(char *out, uint32_t character) {
  if (character >= 0x10000) {
    *out++ = (char)(0xF0 | character >> 18);
    *out++ = (char)(0x80 | (character >> 12 & 0x3F));
  } else if (character >= 0x800) {
    *out++ = (char)(0xE0 | character >> 12);
  }
  if (character >= 0x80)
    *out++ = (char)((character >= 0x800 ? 0x80 : 0xC0) | (character >> 6 & 0x3F));
  *out++ = (char)(character >= 0x80 ? 0x80 | (character & 0x3F) : character);
  return out;
}

// Reads \uXXXX, or the two of them that make a surrogate pair.
static uint32_t take_character(const char **at, const char *end) {
  uint32_t high = (uint32_t)json_code_unit(*at + 2);
  *at += ESCAPE_SIZE;
  if (high < 0xD800 || high > 0xDFFF) return high;
  if (high > 0xDBFF || *at == end || (*at)[0] != '\\' || (*at)[1] != 'u') return REPLACEMENT;
  uint32_t low = (uint32_t)json_code_unit(*at + 2);
  if (low < 0xDC00 || low > 0xDFFF) return REPLACEMENT;
  *at += ESCAPE_SIZE;
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

Text json_unescape(const JsonValue *string, char *out) {
  const char *at = string->text.data, *end = at + string->text.size, *first = out;
  while (at < end) {
    if (*at != '\\') {
      *out++ = *at++;
    } else if (at[1] == 'u') {
      out = put_utf8(out, take_character(&at, end));
    } else {
      *out++ = json_escaped_byte(at[1]);
      at += 2;
    }
  }
  return (Text){first, (size_t)(out - first)};
}

bool json_is_word(const JsonValue *value, Text word) {
  enum { LONGEST_WORD = 40 };
  if (value->kind != JSON_IS_STRING) return false;
  if (!value->escaped) return text_equals(value->text, word);
  char bytes[LONGEST_WORD * ESCAPE_SIZE];
  return value->text.size <= sizeof bytes && text_equals(json_unescape(value, bytes), word);
}

// So many digits always fit in 64 bits without a sign.
enum { SAFE_DIGITS = 19 };

bool json_to_integer(const JsonValue *value, int64_t *integer) {
  if (value->kind != JSON_IS_INTEGER) return false;
  const char *at = value->text.data, *end = at + value->text.size;
  bool negative = *at == '-';
  at += negative;
  if (end - at > SAFE_DIGITS) return false;
  uint64_t size = 0;
  for (; at < end; at++) size = size * 10 + (uint64_t)(*at - '0');
  if (size > (uint64_t)INT64_MAX + negative) return false;
  *integer = (int64_t)(negative ? 0 - size : size);
  return true;
}

// No double's rounding depends on more digits than these, and on whether any other follows.
enum { DECISIVE_DIGITS = 768 };

// A number as an integer times a power of ten.
typedef struct {
  char digits[DECISIVE_DIGITS + 32]; // with room for an exponent
  size_t count;
  uint64_t integer; // meaningful for up to SAFE_DIGITS
  int64_t power;
} Decimal;

static int64_t exponent_of(const char *at, const char *end) {
  bool negative = *at == '-';
  int64_t exponent = 0;
  for (at += !json_is_digit(*at); at < end && exponent < INT64_MAX / 100; at++)
    exponent = exponent * 10 + (*at - '0');
  return negative ? -exponent : exponent;
}

static void split(const char *at, const char *end, Decimal *decimal) {
  size_t count = 0;
  uint64_t integer = 0;
  int64_t power = 0;
  bool in_fraction = false;
  for (; at < end && *at <= '9'; at++) {
    if (*at == '.') {
      in_fraction = true;
      continue;
    }
    power -= in_fraction;
    if (count > DECISIVE_DIGITS) {
      power++;
      if (*at != '0') decimal->digits[DECISIVE_DIGITS] = '1';
    } else if (count > 0 || *at != '0') {
      decimal->digits[count++] = *at;
      integer = integer * 10 + (uint64_t)(*at - '0');
    }
  }
  decimal->count = count;
  decimal->integer = integer;
  decimal->power = at < end ? power + exponent_of(at + 1, end) : power;
}

// Nearly every number can be scaled exactly in 128 bits, as 10^n is 5^n * 2^n, and then rounded
// once. That takes a fifth of strtod's time.
static bool scale_exactly(const Decimal *decimal, double *result) {
#ifdef __SIZEOF_INT128__
  enum { LARGEST_POWER = 27 }; // of five, in 63 bits
  if (decimal->count > SAFE_DIGITS || llabs(decimal->power) > LARGEST_POWER) return false;
  int power = (int)decimal->power;
  uint64_t fives = 1;
  for (uint64_t square = 5, bits = (uint64_t)abs(power); bits; bits >>= 1, square *= square)
    if (bits & 1) fives *= square;
  __uint128_t wide = decimal->integer;
  if (power >= 0) {
    *result = ldexp((double)(wide * fives), power);
    return true;
  }
  // The quotient has 62 or 63 bits, of which the last tells whether anything remained.
  int shift = __builtin_clzll(decimal->integer) + 62 - __builtin_clzll(fives);
  wide <<= shift;
  int64_t quotient = (int64_t)(wide / fives);
  *result = ldexp((double)(quotient | ((__uint128_t)quotient * fives != wide)), power - shift);
  return true;
#else
  (void)decimal, (void)result;
  return false;
#endif
}

// Written without a decimal point, which is all that a locale changes.
static double scale_by_library(Decimal *decimal) {
  enum { BEYOND_ANY_DOUBLE = 9999 };
  int power =
      llabs(decimal->power) < BEYOND_ANY_DOUBLE ? (int)llabs(decimal->power) : BEYOND_ANY_DOUBLE;
  char *at = decimal->digits + decimal->count;
  *at++ = 'e';
  *at++ = decimal->power < 0 ? '-' : '+';
  for (int place = 1000; place > 0; place /= 10) *at++ = (char)('0' + power / place % 10);
  *at = '\0';
  return strtod(decimal->digits, NULL);
}

double json_to_double(const JsonValue *number) {
  const char *first = number->text.data;
  bool negative = *first == '-';
  Decimal decimal;
  split(first + negative, first + number->text.size, &decimal);
  double size = 0;
  if (decimal.count > 0 && !scale_exactly(&decimal, &size)) size = scale_by_library(&decimal);
  return negative ? -size : size;
}
