// Each step takes the place to read from, and returns the place after what it read, or NULL.
#include "json/read.h"

#include "base/utf8.h"
#include "json/characters.h"
#include "json/plain.h"

static const char *refuse(JsonReader *reader, const char *at, const char *problem) {
  reader->at = at;
  reader->problem = problem;
  return NULL;
}

static const char *unexpected(JsonReader *reader, const char *at) {
  return refuse(reader, at, at == reader->end ? "an unexpected end" : "an unexpected character");
}

// The end of the text reads as a zero byte, which is welcome nowhere.
static inline char peek(const JsonReader *reader, const char *at) {
  if (at == reader->end) return '\0';
  return *at;
}

static inline bool is_space(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline const char *skip_space(JsonReader *reader, const char *at) {
  if (peek(reader, at) > ' ') return at;
  const char *first = at;
  while (is_space(peek(reader, at))) at++;
  reader->spaces += (size_t)(at - first);
  return at;
}

static inline const char *read_digits(JsonReader *reader, const char *at) {
  const char *first = at;
  while (json_is_digit(peek(reader, at))) at++;
  return at > first ? at : unexpected(reader, at);
}

static const char *read_number(JsonReader *reader, const char *at, JsonValue *value) {
  const char *first = at;
  if (peek(reader, at) == '-') at++;
  at = peek(reader, at) == '0' ? at + 1 : read_digits(reader, at);
  const char *integer_end = at;
  if (at && peek(reader, at) == '.') at = read_digits(reader, at + 1);
  if (at && (peek(reader, at) == 'e' || peek(reader, at) == 'E')) {
    char sign = peek(reader, ++at);
    at = read_digits(reader, sign == '+' || sign == '-' ? at + 1 : at);
  }
  if (!at) return NULL;
  value->kind = at == integer_end ? JSON_IS_INTEGER : JSON_IS_DECIMAL;
  value->text = (Text){first, (size_t)(at - first)};
  return at;
}

static inline const char *read_escape(JsonReader *reader, const char *at) {
  char letter = peek(reader, at + 1);
  if (json_escaped_byte(letter)) return at + 2;
  if (letter == 'u' && reader->end - at >= 6 && json_code_unit(at + 2) >= 0) return at + 6;
  return refuse(reader, at, "an invalid escape in a string");
}

// Reads up to the closing quote.
static const char *read_characters(JsonReader *reader, const char *at, JsonValue *value) {
  for (const char *end = reader->end; at < end;) {
    unsigned char byte = (unsigned char)*at;
    if (byte >= 0x80) {
      uint32_t character;
      size_t size = utf8_read((Text){at, (size_t)(end - at)}, &character);
      if (character == UTF8_INVALID) return refuse(reader, at, "invalid UTF-8");
      at = size == 2 ? json_skip_alphabetic(at + size, end) : at + size;
    } else if (byte == '\\') {
      value->escaped = true;
      at = read_escape(reader, at);
      if (!at) return NULL;
    } else if (byte == '"') {
      return at;
    } else if (byte < ' ') {
      return refuse(reader, at, "a raw control character in a string");
    } else if (json_is_plain((unsigned char)peek(reader, ++at))) { // not a lone space, say
      at = json_skip_plain(at, end);
    }
  }
  return refuse(reader, at, "an unfinished string");
}

static inline const char *read_string(JsonReader *reader, const char *quote, JsonValue *value) {
  const char *first = quote + 1, *at = json_skip_plain(first, reader->end);
  value->kind = JSON_IS_STRING;
  value->escaped = false;
  if (peek(reader, at) != '"') at = read_characters(reader, at, value);
  if (!at) return NULL;
  value->text = (Text){first, (size_t)(at - first)};
  return at + 1;
}

static inline const char *read_word(JsonReader *reader, const char *at, Text word, JsonKind kind,
                                    JsonValue *value) {
  if ((size_t)(reader->end - at) < word.size || memcmp(at, word.data, word.size) != 0)
    return unexpected(reader, at);
  *value = (JsonValue){.kind = kind, .text = {at, word.size}};
  return at + word.size;
}

static inline const char *read_bracket(JsonReader *reader, const char *at, JsonKind kind,
                                       JsonValue *value) {
  if (++reader->depth > JSON_MAX_DEPTH) return refuse(reader, at, "nesting too deep");
  *value = (JsonValue){.kind = kind, .text = {at + 1, 0}};
  return at + 1;
}

static inline const char *read_value(JsonReader *reader, const char *at, JsonValue *value) {
  switch (peek(reader, at)) {
  case '"':
    return read_string(reader, at, value);
  case '{':
    return read_bracket(reader, at, JSON_IS_OBJECT, value);
  case '[':
    return read_bracket(reader, at, JSON_IS_ARRAY, value);
  case 't':
    return read_word(reader, at, TEXT("true"), JSON_IS_TRUE, value);
  case 'f':
    return read_word(reader, at, TEXT("false"), JSON_IS_FALSE, value);
  case 'n':
    return read_word(reader, at, TEXT("null"), JSON_IS_NULL, value);
  default:
    return read_number(reader, at, value);
  }
}

static inline const char *read_key(JsonReader *reader, const char *at, JsonValue *key) {
  at = skip_space(reader, at);
  at = peek(reader, at) == '"' ? read_string(reader, at, key) : unexpected(reader, at);
  if (!at) return NULL;
  at = skip_space(reader, at);
  return peek(reader, at) == ':' ? at + 1 : unexpected(reader, at);
}

bool json_read(JsonReader *reader, JsonValue *value) {
  const char *at = read_value(reader, skip_space(reader, reader->at), value);
  if (at) reader->at = at;
  return at != NULL;
}

bool json_next(JsonReader *reader, JsonValue *container, JsonValue *key, JsonValue *item) {
  if (reader->problem) return false;
  bool is_object = container->kind == JSON_IS_OBJECT;
  bool is_first = reader->at == container->text.data;
  const char *at = skip_space(reader, reader->at);
  if (peek(reader, at) == (is_object ? '}' : ']')) {
    container->text.size = (size_t)(at - container->text.data);
    reader->depth--;
    reader->at = at + 1;
    return false;
  }
  if (!is_first) at = peek(reader, at) == ',' ? at + 1 : unexpected(reader, at);
  if (at && is_object) at = read_key(reader, at, key ? key : item);
  if (!at) return false;
  reader->at = at;
  return json_read(reader, item);
}

void json_skip(JsonReader *reader, JsonValue *value) {
  if (!json_is_container(value)) return;
  for (JsonValue item = {0}; json_next(reader, value, NULL, &item);) json_skip(reader, &item);
}

const char *json_finish(JsonReader *reader) {
  if (reader->problem) return reader->problem;
  const char *at = skip_space(reader, reader->at);
  if (at < reader->end) refuse(reader, at, "text after the value");
  return reader->problem;
}

bool json_is_numeral(Text text) {
  JsonReader reader = json_reader(text);
  JsonValue number;
  return read_number(&reader, reader.at, &number) == reader.end;
}
