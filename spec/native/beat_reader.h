// Reads a heartbeat as strictly as Core does, with Jansson, which the SDK does not use.
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "check.h"

static inline json_t *read_beat(Text request) {
  json_t *beat =
      json_loadb(request.data, request.size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
  CHECK(json_is_array(json_object_get(beat, "processes")), "every beat is valid JSON");
  CHECK(json_is_array(json_object_get(beat, "logs")), "every beat is valid JSON");
  return beat;
}

static inline int64_t integer_at(const json_t *object, const char *key) {
  CHECK(json_is_integer(json_object_get(object, key)), "a beat's integers are written as such");
  return json_integer_value(json_object_get(object, key));
}

static inline Text text_at(const json_t *object, const char *key) {
  json_t *value = json_object_get(object, key);
  CHECK(json_is_string(value), "a beat has all its fields");
  return (Text){json_string_value(value), json_string_length(value)};
}
