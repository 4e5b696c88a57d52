#include "json/skim.h"

#include "json/value.h"

// \b becomes \u0008, 16 digits can become 17, and 1e18 is spelled out.
enum { ESCAPE_GROWTH = 4, FRACTION_GROWTH = 2, EXPONENT_GROWTH = 24 };

static void weigh_escapes(JsonSkim *skim, Text string) {
  const char *at = string.data, *end = at + string.size;
  while ((at = memchr(at, '\\', (size_t)(end - at)))) {
    size_t size = at[1] == 'u' ? 6 : 2;
    if (at[1] == 'b' || at[1] == 'f') skim->most += ESCAPE_GROWTH;
    skim->least -= size - 1;
    at += size;
  }
}

// 1.000 and -0 come out as one digit.
static void weigh_decimal(JsonSkim *skim, Text number) {
  for (size_t i = 0; i < number.size; i++) {
    if (number.data[i] == '.') skim->most += FRACTION_GROWTH;
    if (number.data[i] > '9') skim->most += EXPONENT_GROWTH;
  }
  skim->least -= number.size - 1;
}

static void weigh_scalar(JsonSkim *skim, const JsonValue *value) {
  if (value->kind == JSON_IS_STRING) {
    if (value->escaped) weigh_escapes(skim, value->text);
  } else if (value->kind == JSON_IS_DECIMAL || text_equals(value->text, TEXT("-0"))) {
    weigh_decimal(skim, value->text);
  }
}

static void weigh_items(JsonReader *reader, JsonValue *container, Text member, JsonSkim *skim) {
  JsonValue key = {0}, item;
  while (json_next(reader, container, &key, &item)) {
    if (key.escaped) weigh_escapes(skim, key.text);
    if (json_is_container(&item)) {
      weigh_items(reader, &item, member, skim);
      if (reader->depth == 1 && json_is_word(&key, member)) skim->contents = item.text;
    } else {
      weigh_scalar(skim, &item);
    }
  }
}

JsonSkim json_skim(JsonReader *reader, Text member) {
  size_t size = (size_t)(reader->end - reader->start);
  JsonSkim skim = {.least = size, .most = size};
  JsonValue object;
  if (!json_read(reader, &object)) return skim;
  if (object.kind != JSON_IS_OBJECT) {
    reader->at = reader->start + reader->spaces;
    reader->problem = "another kind of value";
  }
  weigh_items(reader, &object, member, &skim);
  json_finish(reader);
  skim.least -= reader->spaces;
  skim.most -= reader->spaces;
  return skim;
}
