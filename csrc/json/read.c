#include "json/read.h"

#include <limits.h>

#include "json/scan.h"

const char *json_normalize(Text text, Buffer *out, size_t *offset) {
  Scan scan = {.at = text.data, .end = text.data + text.size};
  const char *problem = text.size < INT_MAX / 2 ? NULL : "too much text";
  const char *uncopied = scan.at;
  bool after_scalar = false;
  if (!problem) buffer_reserve(out, text.size);
  while (!problem && scan.at < scan.end) {
    char byte = *scan.at;
    bool wide = false;
    if (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t') {
      buffer_add(out, (Text){uncopied, (size_t)(scan.at - uncopied)});
      uncopied = ++scan.at;
    } else if (byte == ':' && scan.saw_nul) {
      problem = "\\u0000 in a key"; // json-c would cut the key there
    } else if (byte == ':' || byte == ',' || byte == '{' || byte == '}' || byte == '[' ||
               byte == ']') {
      after_scalar = scan.saw_nul = false;
      scan.at++;
    } else {
      problem = after_scalar ? "an unexpected character" : skip_scalar(&scan, &wide);
      after_scalar = true;
    }
    if (wide) {
      buffer_add(out, (Text){uncopied, (size_t)(scan.at - uncopied)});
      buffer_add(out, TEXT(JSON_WIDE_MARK));
      uncopied = scan.at;
    }
  }
  *offset = (size_t)(scan.at - text.data);
  if (problem) return problem;
  buffer_add(out, (Text){uncopied, (size_t)(scan.at - uncopied)});
  return out->failed ? "not enough memory" : NULL;
}

json_tokener *json_reader_new(void) {
  json_tokener *reader = json_tokener_new_ex(JSON_MAX_DEPTH + 1);
  if (reader)
    json_tokener_set_flags(reader, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);
  return reader;
}

// json-c refuses a bare number that a comma or bracket follows, so a scalar is fed alone.
static size_t scalar_size(Text text) {
  Scan scan = {.at = text.data, .end = text.data + text.size};
  bool wide;
  skip_scalar(&scan, &wide);
  return (size_t)(scan.at - text.data);
}

const char *json_read_value(json_tokener *reader, Text *text, size_t container_limit,
                            json_object **value) {
  *value = NULL;
  if (text->size == 0) return "unexpected end of data";
  bool container = text->data[0] == '{' || text->data[0] == '[';
  size_t size = container ? text->size : scalar_size(*text);
  bool capped = container && size > container_limit;
  json_tokener_reset(reader);
  *value = json_tokener_parse_ex(reader, text->data, (int)(capped ? container_limit : size));
  if (container) size = json_tokener_get_parse_end(reader);
  if (json_tokener_get_error(reader) == json_tokener_continue) {
    if (capped) return "a value that is too large";
    *value = json_tokener_parse_ex(reader, "", 1);
  }
  enum json_tokener_error error = json_tokener_get_error(reader);
  if (error != json_tokener_success) return json_tokener_error_desc(error);
  text->data += size;
  text->size -= size;
  return NULL;
}

bool json_container_exceeds(Text text, size_t limit) {
  if (text.size <= limit || (text.data[0] != '{' && text.data[0] != '[')) return false;
  Scan scan = {.at = text.data, .end = text.data + limit};
  for (size_t open = 0; scan.at < scan.end;) {
    char byte = *scan.at++;
    if (byte == '"' && skip_string(&scan)) break;
    if (byte == '{' || byte == '[') open++;
    if ((byte == '}' || byte == ']') && --open == 0) return false;
  }
  return true;
}

bool json_skip_mark(Text *text, char mark) {
  if (text->size == 0 || text->data[0] != mark) return false;
  text->data++;
  text->size--;
  return true;
}

const char *json_expect_mark(Text *text, char mark) {
  if (json_skip_mark(text, mark)) return NULL;
  return text->size == 0 ? "unexpected end of data" : "an unexpected character";
}

bool json_is_number(Text text) {
  Scan scan = {.at = text.data, .end = text.data + text.size};
  bool wide;
  return skip_number(&scan, &wide) && scan.at == scan.end;
}
