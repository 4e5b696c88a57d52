// The signals that ask a command-line program to end.
#include <signal.h>

#include "server/server.h"

static volatile sig_atomic_t interrupts;

static void count_interrupt(int number) {
  (void)number;
  interrupts++;
}

// For programs only: from now on SIGINT and SIGTERM are counted instead of ending the process.
static int catch_interrupts(lua_State *L) {
  (void)L;
  struct sigaction action = {.sa_handler = count_interrupt, .sa_flags = SA_RESTART};
  sigfillset(&action.sa_mask);
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  return 0;
}

static int get_interrupts(lua_State *L) {
  lua_pushinteger(L, interrupts);
  return 1;
}

void open_interrupts(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"catch_interrupts", catch_interrupts},
      {"interrupts", get_interrupts},
      {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
