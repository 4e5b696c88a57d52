// What the SDK needs of Lua itself, and cannot rely on a host's library for.
#include "binding/binding.h"

#if LUA_VERSION_NUM == 501
void luaL_traceback(lua_State *L, lua_State *thread, const char *message, int level);
#endif

enum { DEEPEST_NESTING = 1000 };

// Arguments: a coroutine, and the level to begin at.
static int stack_traceback(lua_State *L) {
  lua_State *thread = lua_tothread(L, 1);
  luaL_traceback(L, thread ? thread : L, NULL, (int)luaL_checkinteger(L, 2));
  return 1;
}

// Returns "file:line" of the call to the function that calls this one.
static int stack_caller(lua_State *L) {
  lua_Debug frame;
  if (lua_getstack(L, 2, &frame) && lua_getinfo(L, "Sl", &frame) && frame.currentline > 0)
    lua_pushfstring(L, "%s:%d", frame.short_src, frame.currentline);
  else
    lua_pushliteral(L, "an unknown place");
  return 1;
}

static lua_State *pop_thread(lua_State *L, const char *was_pushed) {
  lua_State *thread = was_pushed ? lua_tothread(L, -1) : NULL;
  if (was_pushed) lua_pop(L, 1);
  return thread;
}

// The coroutine that this one is resuming: the argument of `resume`, or the upvalue of a `wrap`.
static lua_State *resumed_by(lua_State *thread) {
  lua_Debug frame;
  if (lua_status(thread) != 0 || !lua_getstack(thread, 0, &frame) || !lua_checkstack(thread, 2))
    return NULL;
  lua_State *argument = pop_thread(thread, lua_getlocal(thread, &frame, 1));
  lua_getinfo(thread, "f", &frame);
  lua_State *wrapped = pop_thread(thread, lua_getupvalue(thread, -1, 1));
  lua_pop(thread, 1);
  return wrapped ? wrapped : argument;
}

// Whether the calling code runs in the given coroutine, or in one that it has resumed. It does not
// if the host has switched to a fiber of its own, or has called back on another stack.
static int stack_is_within(lua_State *L) {
  lua_State *thread = lua_tothread(L, 1);
  for (int depth = 0; thread && thread != L && depth < DEEPEST_NESTING; depth++)
    thread = resumed_by(thread);
  lua_pushboolean(L, thread == L);
  return 1;
}

// The running coroutine, if it can yield from here.
static int stack_yieldable(lua_State *L) {
  if (!lua_isyieldable(L)) return 0;
  lua_pushthread(L);
  return 1;
}

// Lua's `next`, as a function that LuaJIT will not compile.
static int stack_next(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 2);
  return lua_next(L, 1) ? 2 : 0;
}

static int stack_is_c_function(lua_State *L) {
  lua_pushboolean(L, lua_iscfunction(L, 1));
  return 1;
}

void open_stack(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"traceback", stack_traceback},
      {"caller", stack_caller},
      {"is_within", stack_is_within},
      {"yieldable", stack_yieldable},
      {"next", stack_next},
      {"is_c_function", stack_is_c_function},
      {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
