// A 60 Hz loop around a Lua script, with the SDK linked in. The script defines update(seconds) and
// quit(). It compiles as C or as C++. See docs/embedding.md.
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#include "synapsys.h"

#define FRAME_SECONDS (1.0 / 60)

static volatile sig_atomic_t quitting;

static void on_signal(int number) {
  quitting = number;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool succeeded(lua_State *L, int status) {
  if (status != 0) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  return status == 0;
}

static bool play(lua_State *L) {
  for (double previous = now(); !quitting;) {
    double began = now();
    lua_getglobal(L, "update");
    lua_pushnumber(L, began - previous);
    if (!succeeded(L, lua_pcall(L, 1, 0, 0))) return false;
    previous = began;
    double left = began + FRAME_SECONDS - now();
    struct timespec rest = {0, (long)(left * 1e9)};
    if (left > 0) nanosleep(&rest, NULL);
  }
  lua_getglobal(L, "quit");
  return succeeded(L, lua_pcall(L, 0, 0, 0));
}

static int run_game(lua_State *L, int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s SCRIPT\n", argv[0]);
    return 2;
  }
  signal(SIGINT, on_signal);
  signal(SIGTERM, on_signal);
  lua_pushstring(L, argv[0]);
  lua_setglobal(L, "program");
  return succeeded(L, luaL_dofile(L, argv[1])) && play(L) ? 0 : 1;
}

int main(int argc, char **argv) {
  lua_State *L = luaL_newstate();
  if (!L) return 1;
  luaL_openlibs(L);
  synapsys_preload(L);
  int status = synapsys_interpret(L, argc, argv); // if a worker has started this as its child
  if (status < 0) status = run_game(L, argc, argv);
  lua_close(L);
  return status;
}
