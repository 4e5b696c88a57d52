#pragma once

#include "base/buffer.h"

// Adds the inside of a JSON string. Invalid UTF-8 becomes U+FFFD, and makes the result false.
bool json_add_escaped(Buffer *out, Text text);

// The same, within quotes.
bool json_add_string(Buffer *out, Text text);

// Adds a finite number with the fewest digits that read back as the same number.
void json_add_double(Buffer *out, double value);
