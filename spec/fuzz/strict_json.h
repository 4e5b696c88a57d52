// Jansson's verdict on a text, for comparing with ours.
#pragma once

#include <jansson.h>

#include "base/buffer.h"

// NULL if the text is not JSON, or if it is `doubtful`: the standard lets decoders differ on huge
// numbers, lone surrogates, repeated keys and zero bytes in keys.
static inline json_t *read_strictly(Text text, bool *doubtful) {
  json_error_t error;
  json_t *value = json_loadb(text.data, text.size,
                             JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
  enum json_error_code code = value ? json_error_unknown : json_error_code(&error);
  *doubtful = code == json_error_numeric_overflow || code == json_error_duplicate_key ||
              code == json_error_null_byte_in_key || (!value && strstr(error.text, "Unicode"));
  // Jansson takes a raw zero byte after a number or a word for white space.
  if (!memchr(text.data, '\0', text.size)) return value;
  json_decref(value);
  return NULL;
}
