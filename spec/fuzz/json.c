// Any bytes as JSON: the reader accepts what Jansson does, and finds the same values in it.
#include "../native/check.h"
#include "strict_json.h"
#include "json/value.h"

static json_t *build(JsonReader *reader, JsonValue *value);

static json_t *build_string(const JsonValue *string) {
  char *room = malloc(string->text.size + 1);
  Text bytes = json_unescape(string, room);
  json_t *built = json_stringn(bytes.data, bytes.size);
  CHECK(built, "a string is valid UTF-8");
  free(room);
  return built;
}

// Jansson has no opinion on a huge number, but the C library does.
static json_t *build_number(const JsonValue *number) {
  char *digits = strndup(number->text.data, number->text.size);
  double nearest = json_to_double(number);
  CHECK(nearest == strtod(digits, NULL), "a number is rounded to the nearest double");
  free(digits);
  int64_t integer;
  return json_to_integer(number, &integer) ? json_integer(integer) : json_real(nearest);
}

static json_t *build_container(JsonReader *reader, JsonValue *container) {
  json_t *built = container->kind == JSON_IS_OBJECT ? json_object() : json_array();
  for (JsonValue key, item; json_next(reader, container, &key, &item);) {
    if (json_is_array(built)) {
      json_array_append_new(built, build(reader, &item));
      continue;
    }
    json_t *name = build_string(&key);
    json_object_setn_new(built, json_string_value(name), json_string_length(name),
                         build(reader, &item));
    json_decref(name);
  }
  return built;
}

static json_t *build(JsonReader *reader, JsonValue *value) {
  if (json_is_container(value)) return build_container(reader, value);
  if (value->kind == JSON_IS_STRING) return build_string(value);
  if (value->kind == JSON_IS_INTEGER || value->kind == JSON_IS_DECIMAL) return build_number(value);
  return value->kind == JSON_IS_NULL ? json_null() : json_boolean(value->kind == JSON_IS_TRUE);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Text text = {data, size};
  JsonReader reader = json_reader(text);
  JsonValue value;
  json_t *ours = json_read(&reader, &value) ? build(&reader, &value) : NULL;
  bool accepted = !json_finish(&reader), doubtful;
  json_t *theirs = read_strictly(text, &doubtful);
  if (!doubtful && reader.depth <= JSON_MAX_DEPTH) {
    CHECK(accepted == (theirs != NULL), "exactly JSON is accepted");
    CHECK(!accepted || json_equal(ours, theirs), "the values are the same");
  }
  json_decref(ours);
  json_decref(theirs);
  return 0;
}
