#include "base/buffer.h"

#include <stdlib.h>

enum { SMALLEST_CAPACITY = 128 };

bool buffer_grow(Buffer *buffer, size_t extra) {
  size_t needed = buffer->size + extra + 1;
  size_t capacity = buffer->capacity ? buffer->capacity * 2 : SMALLEST_CAPACITY;
  if (capacity < needed) capacity = needed;
  char *data = needed > extra ? realloc(buffer->data, capacity) : NULL;
  if (!data) {
    buffer->failed = true;
    return false;
  }
  buffer->data = data;
  buffer->capacity = capacity;
  return true;
}

void buffer_add_int(Buffer *buffer, int64_t value) {
  char digits[20];
  char *end = digits + sizeof digits, *first = end;
  uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
  do {
    *--first = (char)('0' + rest % 10);
    rest /= 10;
  } while (rest);
  if (value < 0) *--first = '-';
  buffer_add(buffer, (Text){first, (size_t)(end - first)});
}

void buffer_free(Buffer *buffer) {
  free(buffer->data);
  *buffer = (Buffer){0};
}

void buffer_reset(Buffer *buffer, size_t keep) {
  if (buffer->capacity > keep) buffer_free(buffer);
  buffer->size = 0;
  buffer->failed = false;
}
