// JSON to Lua values, keeping `[]` apart from `{}`, null apart from absent, and integers exact.
#include "binding/binding.h"
#include "json/read.h"
#include "json/skim.h"

#define DECODER "synapsys.json.decoder"
#define TOO_DEEP "nesting too deep"

// The arguments of json_decode.
enum { SOURCE = 1, ARRAY_MT, NUMBER_MT };

// json-c's tree can take 300 times the text's size, so it gets larger containers item by item.
enum { LARGEST_PIECE = 16384 };

typedef struct {
  Buffer normalized;
  json_tokener *reader;
  Text rest;
  json_object *tree;
  bool too_deep;
} Decoder;

// Replaces the digits on top of the stack with a json.number.
static void box_digits(lua_State *L) {
  lua_createtable(L, 1, 0);
  lua_insert(L, -2);
  lua_rawseti(L, -2, 1);
  lua_pushvalue(L, NUMBER_MT);
  lua_setmetatable(L, -2);
}

static void push_integer(lua_State *L, int64_t value) {
  const int64_t exact = INT64_C(1) << 53;
  if (LUA_VERSION_NUM > 501 || (value >= -exact && value <= exact)) {
    lua_pushinteger(L, (lua_Integer)value);
    return;
  }
  push_digits(L, value);
  box_digits(L);
}

static void push_double(lua_State *L, json_object *value) {
  const char *source = json_object_get_userdata(value); // the tokener leaves the text here
  size_t digits = source ? strspn(source, "-0123456789") : 0;
  if (digits > 18 && strcmp(source + digits, JSON_WIDE_MARK) == 0) {
    lua_pushlstring(L, source, digits);
    box_digits(L);
  } else {
    lua_pushnumber(L, json_object_get_double(value));
  }
}

static void push_value(lua_State *L, Decoder *decoder, json_object *value, int depth) {
  luaL_checkstack(L, 4, "JSON nesting");
  switch (json_object_get_type(value)) {
  case json_type_null:
    lua_pushlightuserdata(L, NULL);
    break;
  case json_type_boolean:
    lua_pushboolean(L, json_object_get_boolean(value));
    break;
  case json_type_int:
    push_integer(L, json_object_get_int64(value));
    break;
  case json_type_double:
    push_double(L, value);
    break;
  case json_type_string:
    lua_pushlstring(L, json_object_get_string(value), (size_t)json_object_get_string_len(value));
    break;
  case json_type_array: {
    decoder->too_deep |= depth > JSON_MAX_DEPTH;
    int length = (int)json_object_array_length(value);
    lua_createtable(L, length, 0);
    for (int i = 0; i < length; i++) {
      push_value(L, decoder, json_object_array_get_idx(value, (size_t)i), depth + 1);
      lua_rawseti(L, -2, i + 1);
    }
    lua_pushvalue(L, ARRAY_MT);
    lua_setmetatable(L, -2);
    break;
  }
  case json_type_object: {
    decoder->too_deep |= depth > JSON_MAX_DEPTH;
    lua_createtable(L, 0, json_object_object_length(value));
    json_object_iter member;
    json_object_object_foreachC(value, member) {
      push_value(L, decoder, member.val, depth + 1);
      lua_setfield(L, -2, member.key);
    }
  }
  }
}

static void release(Decoder *decoder) {
  buffer_free(&decoder->normalized);
  if (decoder->reader) json_tokener_free(decoder->reader);
  json_object_put(decoder->tree);
  *decoder = (Decoder){0};
}

static int decoder_collect(lua_State *L) {
  release(check_self(L));
  return 0;
}

static const char *push_next(lua_State *L, Decoder *decoder, int depth);

static const char *push_member(lua_State *L, Decoder *decoder, int depth) {
  if (decoder->rest.size == 0 || decoder->rest.data[0] != '"') return "a key is not a string";
  const char *problem = push_next(L, decoder, depth);
  if (!problem) problem = json_expect_mark(&decoder->rest, ':');
  return problem ? problem : push_next(L, decoder, depth);
}

static const char *push_large_container(lua_State *L, Decoder *decoder, int depth) {
  if (depth > JSON_MAX_DEPTH) return TOO_DEEP;
  luaL_checkstack(L, 4, "JSON nesting");
  bool is_object = json_skip_mark(&decoder->rest, '{') || !json_skip_mark(&decoder->rest, '[');
  lua_newtable(L);
  int length = 0;
  do {
    const char *problem = (is_object ? push_member : push_next)(L, decoder, depth + 1);
    if (problem) return problem;
    is_object ? lua_rawset(L, -3) : lua_rawseti(L, -2, ++length);
  } while (json_skip_mark(&decoder->rest, ','));
  if (!is_object) {
    lua_pushvalue(L, ARRAY_MT);
    lua_setmetatable(L, -2);
  }
  return json_expect_mark(&decoder->rest, is_object ? '}' : ']');
}

static const char *push_next(lua_State *L, Decoder *decoder, int depth) {
  if (json_container_exceeds(decoder->rest, LARGEST_PIECE))
    return push_large_container(L, decoder, depth);
  const char *problem = json_read_value(decoder->reader, &decoder->rest, SIZE_MAX, &decoder->tree);
  if (!problem) push_value(L, decoder, decoder->tree, depth);
  json_object_put(decoder->tree);
  decoder->tree = NULL;
  return decoder->too_deep ? TOO_DEEP : problem;
}

static const char *push_whole(lua_State *L, Decoder *decoder) {
  decoder->reader = json_reader_new();
  if (!decoder->reader) return "not enough memory";
  decoder->rest = buffer_text(&decoder->normalized);
  const char *problem = push_next(L, decoder, 1);
  return problem || decoder->rest.size == 0 ? problem : "text after the value";
}

// Returns the value, or nil and the problem.
static int json_decode(lua_State *L) {
  Text source = check_text(L, SOURCE);
  luaL_checktype(L, ARRAY_MT, LUA_TTABLE);
  luaL_checktype(L, NUMBER_MT, LUA_TTABLE);
  Decoder *decoder = new_object(L, DECODER, sizeof *decoder);
  size_t offset;
  const char *problem = json_normalize(source, &decoder->normalized, &offset);
  if (problem)
    problem = lua_pushfstring(L, "%s at byte %d", problem, (int)offset + 1);
  else
    problem = push_whole(L, decoder);
  release(decoder);
  return problem ? push_failure(L, problem) : 1;
}

// Takes an object's text and a member's name. Returns the text with that member's array or object
// emptied, and JsonSkim's least and most; or nil and the problem.
static int json_hollow(lua_State *L) {
  Text source = check_text(L, SOURCE);
  JsonSkim skim;
  const char *problem = json_skim(source, check_text(L, 2), &skim);
  if (problem)
    return push_failure(L, lua_pushfstring(L, "%s at byte %d", problem, (int)skim.offset + 1));
  if (skim.contents.size == 0) {
    lua_pushvalue(L, SOURCE);
  } else {
    size_t before = (size_t)(skim.contents.data - source.data);
    size_t after = before + skim.contents.size;
    lua_pushlstring(L, source.data, before);
    lua_pushlstring(L, source.data + after, source.size - after);
    lua_concat(L, 2);
  }
  lua_pushinteger(L, (lua_Integer)skim.least);
  lua_pushinteger(L, (lua_Integer)skim.most);
  return 3;
}

void open_json_decode(lua_State *L) {
  define_class(L, DECODER, NULL, decoder_collect);
  lua_pushcfunction(L, json_decode);
  lua_setfield(L, -2, "json_decode");
  lua_pushcfunction(L, json_hollow);
  lua_setfield(L, -2, "json_hollow");
}
