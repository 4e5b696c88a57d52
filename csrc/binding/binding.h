// What every part of the Lua binding shares. One source serves Lua 5.3 to 5.5 and LuaJIT.
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "base/buffer.h"

#if LUA_VERSION_NUM == 502
#error "Synapsys does not run on Lua 5.2. Build it for Lua 5.3, 5.4, 5.5 or LuaJIT."
#elif LUA_VERSION_NUM == 501
// LuaJIT has these, though the plain 5.1 headers that LuaRocks may pick do not declare them.
void luaL_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues);
int lua_isyieldable(lua_State *L);
#endif

// Registers the metatable of a userdata type. `collect` must leave the object safe to call.
void define_class(lua_State *L, const char *name, const luaL_Reg *methods, lua_CFunction collect);

// Pushes a zeroed object. It is born closed and then acquires, so a Lua error leaks nothing.
void *new_object(lua_State *L, const char *name, size_t size);

// Holds an object while Lua allocates, which may raise, or run a finalizer that calls back in.
typedef struct {
  void *object;
  void (*release)(void *object);
} Guard;

// Pushes an empty guard. If guard_release is never reached, the collector does its work.
Guard *new_guard(lua_State *L, void (*release)(void *object));
void guard_release(Guard *guard);

// The first argument of a method registered by define_class; cheaper than luaL_checkudata.
static inline void *check_self(lua_State *L) {
  void *self = lua_touserdata(L, 1);
  if (!self || !lua_getmetatable(L, 1) || !lua_rawequal(L, -1, lua_upvalueindex(1)))
    luaL_argerror(L, 1, "wrong kind of object");
  lua_pop(L, 1);
  return self;
}

// For calls made every frame: the object's first member is its class's tag. Only the SDK's own Lua
// ever holds these objects, so this guards against mistakes at a quarter of check_self's cost.
static inline void *check_tagged(lua_State *L, uint64_t tag) {
  uint64_t *self = lua_touserdata(L, 1);
  if (!self || *self != tag) luaL_argerror(L, 1, "wrong kind of object");
  return self;
}

static inline Text check_text(lua_State *L, int index) {
  Text text;
  text.data = luaL_checklstring(L, index, &text.size);
  return text;
}

static inline void push_text(lua_State *L, Text text) {
  lua_pushlstring(L, text.data, text.size);
}

// Pushes the digits, since a LuaJIT number cannot hold every int64.
void push_digits(lua_State *L, int64_t value);

// Returns `nil, message`.
int push_failure(lua_State *L, const char *message);

// Returns `nil, "what: the reason in errno"`.
int push_system_failure(lua_State *L, const char *what);

// Fields of the table at `index`. string_field gives NULL for anything else, and leaves the value
// on the stack, since only there is its address sure to last.
const char *string_field(lua_State *L, int index, const char *key);
double number_field(lua_State *L, int index, const char *key);
bool boolean_field(lua_State *L, int index, const char *key);

// Each adds its functions to the module table on top of the stack.
void open_guard(lua_State *L);
void open_json_encode(lua_State *L);
void open_json_decode(lua_State *L);
void open_system(lua_State *L);
void open_stdio(lua_State *L);
void open_secrets(lua_State *L);
void open_stack(lua_State *L);
void open_url(lua_State *L);
void open_engine(lua_State *L);
void open_run(lua_State *L);
void open_tee(lua_State *L);
void open_wait(lua_State *L);
void open_child(lua_State *L);
void open_outbox(lua_State *L);
void open_file_lock(lua_State *L);
