#include "binding/binding.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define GUARD_CLASS "synapsys.guard"

void define_class(lua_State *L, const char *name, const luaL_Reg *methods, lua_CFunction collect) {
  luaL_newmetatable(L, name);
  lua_pushvalue(L, -1);
  lua_pushcclosure(L, collect, 1);
  lua_setfield(L, -2, "__gc");
  lua_pushboolean(L, false); // in a sandbox, other scripts may get hold of an object
  lua_setfield(L, -2, "__metatable");
  if (methods) {
    lua_newtable(L);
    lua_pushvalue(L, -2);
    luaL_setfuncs(L, methods, 1);
    lua_setfield(L, -2, "__index");
  }
  lua_pop(L, 1);
}

void *new_object(lua_State *L, const char *name, size_t size) {
  void *object = memset(lua_newuserdata(L, size), 0, size);
  luaL_getmetatable(L, name);
  lua_setmetatable(L, -2);
  return object;
}

static int guard_collect(lua_State *L) {
  guard_release(check_self(L));
  return 0;
}

void open_guard(lua_State *L) {
  define_class(L, GUARD_CLASS, NULL, guard_collect);
}

Guard *new_guard(lua_State *L, void (*release)(void *object)) {
  Guard *guard = new_object(L, GUARD_CLASS, sizeof *guard);
  guard->release = release;
  return guard;
}

void guard_release(Guard *guard) {
  if (guard->object) guard->release(guard->object);
  guard->object = NULL;
}

void push_digits(lua_State *L, int64_t value) {
  char digits[24];
  snprintf(digits, sizeof digits, "%" PRId64, value);
  lua_pushstring(L, digits);
}

int push_failure(lua_State *L, const char *message) {
  lua_pushnil(L);
  lua_pushstring(L, message);
  return 2;
}

int push_system_failure(lua_State *L, const char *what) {
  const char *reason = strerror(errno);
  return push_failure(L, lua_pushfstring(L, "%s: %s", what, reason));
}

const char *string_field(lua_State *L, int index, const char *key) {
  luaL_checkstack(L, 4, key);
  lua_getfield(L, index, key);
  return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
}

double number_field(lua_State *L, int index, const char *key) {
  lua_getfield(L, index, key);
  double value = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return value;
}

bool boolean_field(lua_State *L, int index, const char *key) {
  lua_getfield(L, index, key);
  bool value = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return value;
}
