// Copies the arguments of print and write into a run's log.
#include <stdio.h>

#include "binding/run.h"

#define TEE_CLASS "synapsys.tee"

// Leaves the values from `first` up as text, so that each __tostring is called once, and before
// any of the line is written in case it raises or prints.
static void copy_print(lua_State *L, Run *run, int tostring, int first, int last) {
  Lines *lines = &run->streams[STREAM_STDOUT];
  Text only;
  if (first == last && run->captured && (only.data = lua_tolstring(L, first, &only.size))) {
    lines_write(lines, only, true);
    return;
  }
  for (int i = first; i <= last; i++) {
    if (lua_isstring(L, i)) continue;
    lua_pushvalue(L, tostring);
    lua_pushvalue(L, i);
    lua_call(L, 1, 1);
    if (!lua_isstring(L, -1)) luaL_error(L, "'tostring' must return a string to 'print'");
    lua_replace(L, i);
  }
  for (int i = first; i < last && run->captured; i++) {
    lines_write(lines, check_text(L, i), false);
    lines_write(lines, TEXT("\t"), false);
  }
  if (run->captured) lines_write(lines, last < first ? TEXT("") : check_text(L, last), true);
}

// Arguments: `tostring`, then print's own. Returns the latter as text.
int run_print(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  int count = lua_gettop(L) - 2;
  luaL_argcheck(L, count >= 0, 2, "tostring expected");
  copy_print(L, run, 2, 3, count + 2);
  return count;
}

// Arguments: whether the stream is stderr, then write's own. Stops where write would raise.
int run_write(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  Lines *lines = &run->streams[lua_toboolean(L, 2) ? STREAM_STDERR : STREAM_STDOUT];
  for (int i = 3, last = lua_gettop(L); i <= last && run->captured && lua_isstring(L, i); i++) {
#if LUA_VERSION_NUM > 501 && LUA_VERSION_NUM < 505
    // write shows the float 1.0 as 1, unlike tostring.
    if (lua_type(L, i) == LUA_TNUMBER && !lua_isinteger(L, i)) {
      char digits[48];
      snprintf(digits, sizeof digits, LUA_NUMBER_FMT, lua_tonumber(L, i));
      lines_write(lines, text_of(digits), false);
      continue;
    }
#endif
    lines_write(lines, check_text(L, i), false);
  }
  return 0;
}

// Arguments: whether it is an error, and whole lines that join no unfinished write.
int run_log(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  Text text = check_text(L, 3);
  if (!run->captured) return 0;
  Lines lines = run_new_lines(run, lua_toboolean(L, 2) ? STREAM_STDERR : STREAM_STDOUT);
  lines_write(&lines, text, true);
  return 0;
}

// The arguments of tee_print, which become the replacement's upvalues.
enum { ORIGINAL = 1, OUTPUTS, FIND_OUTPUT, TOSTRING };

// Stands for both the original and whether to copy, so that one call into Lua fetches the two.
typedef struct {
  lua_CFunction original;
  bool active;
} Tee;

static int teed_print(lua_State *L) {
  const Tee *tee = lua_touserdata(L, lua_upvalueindex(ORIGINAL));
#if LUA_VERSION_NUM > 501
  int arguments = lua_gettop(L);
  lua_pushthread(L);
  if (lua_rawget(L, lua_upvalueindex(OUTPUTS)) == LUA_TNIL) {
    lua_pushvalue(L, lua_upvalueindex(FIND_OUTPUT));
    lua_call(L, 0, 1);
  }
  Run *run = tee->active ? lua_touserdata(L, -1) : NULL;
  lua_settop(L, arguments);
  if (run) copy_print(L, run, lua_upvalueindex(TOSTRING), 1, arguments);
#endif
  return tee->original(L);
}

// Arguments: print; a table from coroutines to their runs; a function that gives the run in any
// other coroutine; and `tostring`. Returns the replacement, and a tee to
// close; but nothing unless print is a plain C function, which can run in the replacement's
// own frame. Nothing on LuaJIT either, whose compiled Lua beats any call into C.
static int tee_print(lua_State *L) {
  lua_CFunction original = lua_tocfunction(L, ORIGINAL);
  if (!original || LUA_VERSION_NUM == 501 || lua_getupvalue(L, ORIGINAL, 1)) return 0;
  luaL_checktype(L, OUTPUTS, LUA_TTABLE);
  lua_settop(L, TOSTRING);
  *(Tee *)new_object(L, TEE_CLASS, sizeof(Tee)) = (Tee){original, true};
  lua_pushvalue(L, -1);
  for (int i = OUTPUTS; i <= TOSTRING; i++) lua_pushvalue(L, i);
  lua_pushcclosure(L, teed_print, TOSTRING);
  lua_insert(L, -2);
  return 2;
}

static int tee_close(lua_State *L) {
  ((Tee *)check_self(L))->active = false;
  return 0;
}

void open_output(lua_State *L) {
  static const luaL_Reg methods[] = {{"close", tee_close}, {NULL, NULL}};
  define_class(L, TEE_CLASS, methods, tee_close);
  lua_pushcfunction(L, tee_print);
  lua_setfield(L, -2, "tee_print");
}
