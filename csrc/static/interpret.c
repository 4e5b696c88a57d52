// As much of the standalone interpreter as the SDK's children need: PROGRAM -e CHUNK [-e CHUNK]...
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "static/synapsys.h"

static bool holds_only_chunks(int argc, char **argv) {
  for (int i = 1; i < argc; i += 2)
    if (strcmp(argv[i], "-e") != 0) return false;
  return argc > 1 && argc % 2 == 1;
}

static int add_traceback(lua_State *L) {
  if (!lua_isstring(L, 1) && luaL_callmeta(L, 1, "__tostring")) return 1;
  const char *message = lua_tostring(L, 1);
  if (!message) message = lua_pushfstring(L, "a %s was raised as an error", luaL_typename(L, 1));
  luaL_traceback(L, L, message, 1);
  return 1;
}

// A script's first chunk looks for the message handler at the top of this function's stack.
static int run_chunk(lua_State *L) {
  const char *chunk = lua_touserdata(L, 1);
  lua_pushcfunction(L, add_traceback);
  if (luaL_loadbuffer(L, chunk, strlen(chunk), "=(command line)") != 0 ||
      lua_pcall(L, 0, 0, -2) != 0)
    return lua_error(L);
  return 0;
}

__attribute__((visibility("default"))) int synapsys_interpret(lua_State *L, int argc, char **argv) {
  if (!holds_only_chunks(argc, argv)) return -1;
  for (int i = 2; i < argc; i += 2) {
    lua_pushcfunction(L, run_chunk);
    lua_pushlightuserdata(L, argv[i]);
    if (lua_pcall(L, 1, 0, 0) == 0) continue;
    fprintf(stderr, "%s: %s\n", argv[0], lua_isstring(L, -1) ? lua_tostring(L, -1) : "failed");
    lua_pop(L, 1);
    return 1;
  }
  return 0;
}
