// JSON to Lua values, keeping `[]` apart from `{}`, null apart from absent, and integers exact.
// All memory here is Lua's, so an error leaks nothing.
#include "binding/binding.h"
#include "json/skim.h"
#include "json/value.h"

// The text, and a slot that keeps Decoder.scratch alive.
enum { SOURCE = 1, SCRATCH };

#define ARRAY_MT lua_upvalueindex(1)
#define NUMBER_MT lua_upvalueindex(2)

// Growing a table costs more than all the parsing, so a container's first keys and values wait on
// the stack until their number is known. At the greatest depth they fit LuaJIT's 8,000 slots.
enum { WAITING_SLOTS = 52, WORKING_SLOTS = 6 };

typedef struct {
  JsonReader reader;
  char *scratch; // room to unescape a string
  size_t scratch_size;
} Decoder;

static void push_value(lua_State *L, Decoder *decoder, JsonValue *value);

static void push_integer(lua_State *L, const JsonValue *value) {
  const int64_t exact = INT64_C(1) << 53;
  int64_t integer;
  bool fits = json_to_integer(value, &integer);
  if (fits && LUA_VERSION_NUM > 501) {
    lua_pushinteger(L, (lua_Integer)integer);
  } else if (fits && integer >= -exact && integer <= exact) {
    lua_pushnumber(L, (lua_Number)integer);
  } else { // a json.number
    lua_createtable(L, 1, 0);
    push_text(L, value->text);
    lua_rawseti(L, -2, 1);
    lua_pushvalue(L, NUMBER_MT);
    lua_setmetatable(L, -2);
  }
}

static void push_string(lua_State *L, Decoder *decoder, const JsonValue *string) {
  if (string->escaped && string->text.size > decoder->scratch_size) {
    decoder->scratch_size += string->text.size;
    decoder->scratch = lua_newuserdata(L, decoder->scratch_size);
    lua_replace(L, SCRATCH);
  }
  push_text(L, string->escaped ? json_unescape(string, decoder->scratch) : string->text);
}

// Pushes the next value, after its key if it has one.
static inline bool push_next(lua_State *L, Decoder *decoder, JsonValue *container) {
  JsonValue key, item;
  if (!json_next(&decoder->reader, container, &key, &item)) return false;
  if (container->kind == JSON_IS_OBJECT) push_string(L, decoder, &key);
  push_value(L, decoder, &item);
  return true;
}

static void push_array(lua_State *L, Decoder *decoder, JsonValue *array) {
  int waiting = 0;
  while (waiting < WAITING_SLOTS && push_next(L, decoder, array)) waiting++;
  lua_createtable(L, waiting, 0);
  if (waiting > 0) lua_insert(L, -1 - waiting);
  for (int i = waiting; i > 0; i--) lua_rawseti(L, -1 - i, i);
  if (waiting == WAITING_SLOTS)
    for (int i = waiting + 1; push_next(L, decoder, array); i++) lua_rawseti(L, -2, i);
  lua_pushvalue(L, ARRAY_MT);
  lua_setmetatable(L, -2);
}

static void push_object(lua_State *L, Decoder *decoder, JsonValue *object) {
  int waiting = 0;
  while (waiting < WAITING_SLOTS && push_next(L, decoder, object)) waiting += 2;
  lua_createtable(L, 0, waiting / 2);
  for (int left = waiting; left > 0; left -= 2) { // in order, so that a repeated key's last wins
    lua_pushvalue(L, -1 - left);
    lua_pushvalue(L, -1 - left);
    lua_rawset(L, -3);
  }
  if (waiting == 0) return;
  lua_replace(L, -1 - waiting);
  lua_pop(L, waiting - 1);
  if (waiting == WAITING_SLOTS)
    while (push_next(L, decoder, object)) lua_rawset(L, -3);
}

static void push_value(lua_State *L, Decoder *decoder, JsonValue *value) {
  switch (value->kind) {
  case JSON_IS_NULL:
    lua_pushlightuserdata(L, NULL);
    break;
  case JSON_IS_FALSE:
  case JSON_IS_TRUE:
    lua_pushboolean(L, value->kind == JSON_IS_TRUE);
    break;
  case JSON_IS_INTEGER:
    push_integer(L, value);
    break;
  case JSON_IS_DECIMAL:
    lua_pushnumber(L, json_to_double(value));
    break;
  case JSON_IS_STRING:
    push_string(L, decoder, value);
    break;
  case JSON_IS_ARRAY:
  case JSON_IS_OBJECT:
    if (!lua_checkstack(L, WAITING_SLOTS + WORKING_SLOTS)) luaL_error(L, "not enough memory");
    (value->kind == JSON_IS_ARRAY ? push_array : push_object)(L, decoder, value);
  }
}

static int push_problem(lua_State *L, const JsonReader *reader) {
  push_digits(L, reader->at - reader->start + 1);
  return push_failure(L, lua_pushfstring(L, "%s at byte %s", reader->problem, lua_tostring(L, -1)));
}

// Returns the value, or nil and the problem.
static int json_decode(lua_State *L) {
  char scratch[1024];
  Decoder decoder = {json_reader(check_text(L, SOURCE)), scratch, sizeof scratch};
  lua_settop(L, SCRATCH);
  JsonValue value;
  if (json_read(&decoder.reader, &value)) push_value(L, &decoder, &value);
  return json_finish(&decoder.reader) ? push_problem(L, &decoder.reader) : 1;
}

// Takes the metatables of arrays and of json.number, and returns json.decode.
static int json_decoder(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_settop(L, 2);
  lua_pushcclosure(L, json_decode, 2);
  return 1;
}

// Takes an object's text and a member's name. Returns the text with that member's array or object
// emptied, and JsonSkim's least and most; or nil and the problem.
static int json_hollow(lua_State *L) {
  Text source = check_text(L, SOURCE);
  JsonReader reader = json_reader(source);
  JsonSkim skim = json_skim(&reader, check_text(L, 2));
  if (reader.problem) return push_problem(L, &reader);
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
  lua_pushcfunction(L, json_decoder);
  lua_setfield(L, -2, "json_decoder");
  lua_pushcfunction(L, json_hollow);
  lua_setfield(L, -2, "json_hollow");
}
