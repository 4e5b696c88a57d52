// Lua values to JSON. Tables are read raw, so no user code runs while encoding.
#include <math.h>
#include <stdio.h>

#include "binding/binding.h"
#include "json/read.h"
#include "json/write.h"

#define ENCODER "synapsys.json.encoder"

enum { LUAJIT_CDATA = 10 };

// The arguments of json_encode. An absent marker is false.
enum { VALUE = 1, LIMIT, REPAIR, ARRAY_MT, NUMBER_MT, CJSON_ARRAY_MT, CJSON_EMPTY_MT, CJSON_EMPTY };

typedef struct {
  Buffer out;
  size_t limit;
  bool repair;
  const char *problem;
  Buffer path; // to the value with the problem, filled from the inside out
} Encoder;

static bool add_value(lua_State *L, Encoder *encoder, int depth);

static bool refuse(Encoder *encoder, const char *problem) {
  encoder->problem = problem;
  return false;
}

// Notes that the problem lies under this key.
static bool blame(Encoder *encoder, Text key) {
  enum { LONGEST_KEY = 60, LONGEST_PATH = 200 };
  Buffer path = {0};
  json_add_escaped(&path, (Text){key.data, key.size < LONGEST_KEY ? key.size : LONGEST_KEY});
  if (encoder->path.size > 0) buffer_add(&path, TEXT("."));
  buffer_add(&path, encoder->path.size < LONGEST_PATH ? buffer_text(&encoder->path) : TEXT("..."));
  buffer_free(&encoder->path);
  encoder->path = path;
  return false;
}

static bool add_string(lua_State *L, Encoder *encoder, int index) {
  Text text = check_text(L, index);
  if (text.size > encoder->limit) return refuse(encoder, "the size limit is exceeded");
  return json_add_string(&encoder->out, text) || encoder->repair ||
         refuse(encoder, "a string is not valid UTF-8");
}

static bool add_number(lua_State *L, Encoder *encoder) {
#if LUA_VERSION_NUM > 501
  if (lua_isinteger(L, -1)) {
    buffer_add_int(&encoder->out, lua_tointeger(L, -1));
    return true;
  }
#endif
  double value = lua_tonumber(L, -1);
  if (!isfinite(value)) return refuse(encoder, "NaN and infinity have no JSON form");
  json_add_double(&encoder->out, value);
  return true;
}

// Adds and pops a string of digits, which for a LuaJIT 64-bit integer must have its suffix.
static bool add_digits(lua_State *L, Encoder *encoder, bool is_cdata, const char *problem) {
  Text digits = lua_type(L, -1) == LUA_TSTRING ? check_text(L, -1) : TEXT("");
  if (is_cdata) digits.size = strstr(digits.data, "LL") ? strcspn(digits.data, "UL") : 0;
  bool valid = json_is_numeral(digits);
  if (valid) buffer_add(&encoder->out, digits);
  lua_pop(L, 1);
  return valid || refuse(encoder, problem);
}

// The number of items if the table's keys are exactly 1 to n; otherwise -1.
static lua_Integer sequence_length(lua_State *L) {
  lua_Integer count = 0;
  lua_Number largest = 0;
  for (lua_pushnil(L); lua_next(L, -2); count++) {
    lua_pop(L, 1);
    lua_Number key = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : 0;
    if (key < 1 || key != floor(key)) {
      lua_pop(L, 1);
      return -1;
    }
    if (key > largest) largest = key;
  }
  return largest == (lua_Number)count ? count : -1;
}

static bool add_array(lua_State *L, Encoder *encoder, int depth, lua_Integer length) {
  buffer_add(&encoder->out, TEXT("["));
  for (int i = 1; i <= length; i++) {
    if (i > 1) buffer_add(&encoder->out, TEXT(","));
    lua_rawgeti(L, -1, i);
    if (!add_value(L, encoder, depth)) {
      char position[16];
      snprintf(position, sizeof position, "%d", i);
      return blame(encoder, text_of(position));
    }
    lua_pop(L, 1);
  }
  buffer_add(&encoder->out, TEXT("]"));
  return true;
}

static bool add_object(lua_State *L, Encoder *encoder, int depth) {
  buffer_add(&encoder->out, TEXT("{"));
  lua_pushnil(L);
  for (bool first = true; lua_next(L, -2); first = false) {
    if (lua_type(L, -2) != LUA_TSTRING)
      return refuse(encoder, "a table is neither a list without holes nor keyed by strings");
    Text key = check_text(L, -2);
    if (!first) buffer_add(&encoder->out, TEXT(","));
    if (!add_string(L, encoder, -2)) return false;
    buffer_add(&encoder->out, TEXT(":"));
    if (!add_value(L, encoder, depth)) return blame(encoder, key);
    lua_pop(L, 1);
  }
  buffer_add(&encoder->out, TEXT("}"));
  return true;
}

static bool add_table(lua_State *L, Encoder *encoder, int depth) {
  if (depth > JSON_MAX_DEPTH)
    return refuse(encoder, "tables are nested too deeply, or hold themselves");
  if (!lua_checkstack(L, 4)) return refuse(encoder, "not enough memory");
  bool is_array = false, is_number = false;
  if (lua_getmetatable(L, -1)) {
    is_array = lua_rawequal(L, -1, ARRAY_MT) || lua_rawequal(L, -1, CJSON_ARRAY_MT) ||
               lua_rawequal(L, -1, CJSON_EMPTY_MT);
    is_number = lua_rawequal(L, -1, NUMBER_MT);
    lua_pop(L, 1);
  }
  if (is_number) {
    lua_rawgeti(L, -1, 1);
    return add_digits(L, encoder, false, "json.number holds no JSON number");
  }
  lua_Integer length = sequence_length(L);
  if (length > 0 || (length == 0 && is_array)) return add_array(L, encoder, depth, length);
  return add_object(L, encoder, depth);
}

// Adds the value on top of the stack. After a failure the stack is left as it stood.
static bool add_value(lua_State *L, Encoder *encoder, int depth) {
  if (encoder->out.failed) return refuse(encoder, "not enough memory");
  if (encoder->out.size > encoder->limit) return refuse(encoder, "the size limit is exceeded");
  switch (lua_type(L, -1)) {
  case LUA_TSTRING:
    return add_string(L, encoder, -1);
  case LUA_TNUMBER:
    return add_number(L, encoder);
  case LUA_TTABLE:
    return add_table(L, encoder, depth + 1);
  case LUA_TBOOLEAN:
    buffer_add(&encoder->out, lua_toboolean(L, -1) ? TEXT("true") : TEXT("false"));
    return true;
  case LUAJIT_CDATA:
    if (!luaL_callmeta(L, -1, "__tostring")) lua_pushnil(L);
    return add_digits(L, encoder, true, "only 64-bit integers among cdata have a JSON form");
  case LUA_TFUNCTION:
    return refuse(encoder, "a function has no JSON form");
  case LUA_TTHREAD:
    return refuse(encoder, "a coroutine has no JSON form");
  default:
    if (lua_rawequal(L, -1, CJSON_EMPTY))
      buffer_add(&encoder->out, TEXT("[]"));
    else if (!lua_touserdata(L, -1))
      buffer_add(&encoder->out, TEXT("null"));
    else
      return refuse(encoder, "userdata has no JSON form");
    return true;
  }
}

static void release(Encoder *encoder) {
  buffer_free(&encoder->out);
  buffer_free(&encoder->path);
}

static int encoder_collect(lua_State *L) {
  release(check_self(L));
  return 0;
}

// Returns the text, or nil, the problem and its path.
static int json_encode(lua_State *L) {
  lua_Number limit = luaL_checknumber(L, LIMIT);
  lua_settop(L, CJSON_EMPTY);
  Encoder *encoder = new_object(L, ENCODER, sizeof *encoder);
  encoder->limit = limit < 0x1p31 ? (size_t)fmax(limit, 0) : SIZE_MAX;
  encoder->repair = lua_toboolean(L, REPAIR);
  lua_pushvalue(L, VALUE);
  if (add_value(L, encoder, 0)) {
    if (encoder->out.size > encoder->limit) refuse(encoder, "the size limit is exceeded");
    if (encoder->out.failed) refuse(encoder, "not enough memory");
  }
  lua_settop(L, CJSON_EMPTY + 1);
  int results = encoder->problem ? push_failure(L, encoder->problem) + 1 : 1;
  push_text(L, buffer_text(encoder->problem ? &encoder->path : &encoder->out));
  release(encoder);
  return results;
}

void open_json_encode(lua_State *L) {
  define_class(L, ENCODER, NULL, encoder_collect);
  lua_pushcfunction(L, json_encode);
  lua_setfield(L, -2, "json_encode");
  lua_pushlightuserdata(L, NULL);
  lua_setfield(L, -2, "json_null");
}
