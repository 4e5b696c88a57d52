// The JSON grammar (RFC 8259, in valid UTF-8), read one value at a time without allocating.
//
//   JsonReader reader = json_reader(text);
//   JsonValue list, item;
//   if (json_read(&reader, &list))
//     while (json_next(&reader, &list, NULL, &item)) json_skip(&reader, &item);
//   const char *problem = json_finish(&reader);
//
// The first problem ends the reading, so a caller checks once, at the end.
#pragma once

#include "base/buffer.h"

enum { JSON_MAX_DEPTH = 128 };

// Jansson, which the specs link beside this, has the plain names.
typedef enum {
  JSON_IS_NULL,
  JSON_IS_FALSE,
  JSON_IS_TRUE,
  JSON_IS_INTEGER, // a number with no fraction or exponent, however long
  JSON_IS_DECIMAL, // any other number
  JSON_IS_STRING,
  JSON_IS_ARRAY,
  JSON_IS_OBJECT,
} JsonKind;

typedef struct {
  JsonKind kind;
  // As written, without quotes or brackets. That of an array or object is empty until its end.
  Text text;
  bool escaped; // a string that holds a backslash
} JsonValue;

typedef struct {
  const char *start, *at, *end;
  int depth;
  size_t spaces;       // bytes of white space passed
  const char *problem; // found at `at`
} JsonReader;

static inline JsonReader json_reader(Text text) {
  return (JsonReader){.start = text.data, .at = text.data, .end = text.data + text.size};
}

static inline bool json_is_container(const JsonValue *value) {
  return value->kind >= JSON_IS_ARRAY;
}

// Reads the outermost value. An array or object is only opened: pass it to json_next until that
// returns false, or to json_skip.
bool json_read(JsonReader *reader, JsonValue *value);

// Reads the next item of the innermost open container, and an object's key unless `key` is NULL.
// False at its end, and after a problem.
bool json_next(JsonReader *reader, JsonValue *container, JsonValue *key, JsonValue *item);

// Passes over the inside of a value that was just read, if it has one.
void json_skip(JsonReader *reader, JsonValue *value);

// Checks that nothing follows. Returns NULL, or the first problem in the whole text.
const char *json_finish(JsonReader *reader);

// True when the whole text is one JSON number.
bool json_is_numeral(Text text);
