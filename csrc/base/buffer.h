// A growable byte string. Failure is sticky, so a writer checks once, at the end.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  char *data;
  size_t size, capacity;
  bool failed; // memory ran out: the contents are incomplete
} Buffer;

// Bytes that belong to someone else.
typedef struct {
  const char *data;
  size_t size;
} Text;

#define TEXT(literal) ((Text){"" literal, sizeof(literal) - 1})

bool buffer_grow(Buffer *buffer, size_t extra);
void buffer_add_int(Buffer *buffer, int64_t value);
void buffer_free(Buffer *buffer);

// Empties the buffer, and gives its memory back if it holds more than `keep` bytes.
void buffer_reset(Buffer *buffer, size_t keep);

// Makes room for `extra` more bytes.
static inline bool buffer_reserve(Buffer *buffer, size_t extra) {
  return extra < buffer->capacity - buffer->size || buffer_grow(buffer, extra);
}

static inline void buffer_add(Buffer *buffer, Text text) {
  if (text.size == 0 || !buffer_reserve(buffer, text.size)) return;
  memcpy(buffer->data + buffer->size, text.data, text.size);
  buffer->size += text.size;
}

static inline Text buffer_text(const Buffer *buffer) {
  return (Text){buffer->data ? buffer->data : "", buffer->size};
}

static inline Text text_of(const char *string) {
  return (Text){string, strlen(string)};
}

static inline bool text_equals(Text a, Text b) {
  return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}
