// Strict reading with json-c, which alone would let NaN, raw control bytes and broken UTF-8 pass,
// and would clamp integers beyond 64 bits.
#pragma once

#include <json-c/json.h>

#include "base/buffer.h"

enum { JSON_MAX_DEPTH = 128 };

// Follows an integer too wide for int64, so that json-c keeps it as a double with its own text.
#define JSON_WIDE_MARK "e0"

// Checks each token and copies the text without white space, for json_read_value.
// Returns NULL, or what is wrong and at which byte.
const char *json_normalize(Text text, Buffer *out, size_t *offset);

// A tokener for json_read_value, or NULL without memory. Free it with json_tokener_free.
json_tokener *json_reader_new(void);

// Reads the value that starts a normalized text, and advances past it. JSON null is a NULL value.
// Returns NULL, or what is wrong. An array or object may take up at most `container_limit` bytes.
const char *json_read_value(json_tokener *reader, Text *text, size_t container_limit,
                            json_object **value);

// True when a normalized text starts with an array or object of more than `limit` bytes.
bool json_container_exceeds(Text text, size_t limit);

// Advances past a bracket, comma or colon, if it is next.
bool json_skip_mark(Text *text, char mark);

// The same, but says what is wrong if it is not.
const char *json_expect_mark(Text *text, char mark);

// True when the whole text is one JSON number.
bool json_is_number(Text text);
