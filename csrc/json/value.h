// What the strings and numbers that a JsonReader has checked mean. The locale plays no part.
#pragma once

#include "json/read.h"

// Writes a string's own bytes to `out`, which has room for `text.size`, and returns them.
// Half a surrogate pair becomes U+FFFD.
Text json_unescape(const JsonValue *string, char *out);

// True when the value is a string that means `word`, which is short.
bool json_is_word(const JsonValue *value, Text word);

// False unless the value is an integer that 64 bits hold.
bool json_to_integer(const JsonValue *value, int64_t *integer);

// The nearest double to any number.
double json_to_double(const JsonValue *number);
