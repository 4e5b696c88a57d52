// The few things that Lua needs from the system and lacks.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/utf8.h"
#include "binding/binding.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "os/random.h"

static int system_now(lua_State *L) {
  lua_pushnumber(L, clock_now());
  return 1;
}

static int system_wall_ms(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)clock_wall_ms());
  return 1;
}

static int system_sleep(lua_State *L) {
  struct timespec span = clock_span(luaL_checknumber(L, 1));
  nanosleep(&span, NULL);
  return 0;
}

// Arguments: a descriptor, "r" or "w", and the seconds to wait at most. A closed descriptor gives
// nil.
static int system_is_ready(lua_State *L) {
  int descriptor = (int)luaL_checkinteger(L, 1);
  short events = luaL_checkstring(L, 2)[0] == 'w' ? POLLOUT : POLLIN;
  bool ready = descriptor_wait(descriptor, events, luaL_checknumber(L, 3));
  if (ready && fcntl(descriptor, F_GETFD) < 0)
    lua_pushnil(L);
  else
    lua_pushboolean(L, ready);
  return 1;
}

static int system_stderr_is_broken(lua_State *L) {
  lua_pushboolean(L, descriptor_is_broken(STDERR_FILENO));
  return 1;
}

static int system_is_utf8(lua_State *L) {
  lua_pushboolean(L, utf8_is_valid(check_text(L, 1)));
  return 1;
}

static int system_can_yield(lua_State *L) {
  lua_pushboolean(L, lua_isyieldable(L));
  return 1;
}

static int system_hostname(lua_State *L) {
  char name[256] = "";
  gethostname(name, sizeof name - 1);
  lua_pushstring(L, name);
  return 1;
}

// 128 random bits in hexadecimal.
static int system_random_id(lua_State *L) {
  unsigned long long bits[2];
  if (!random_fill(bits, sizeof bits))
    return luaL_error(L, "[Synapsys] no source of randomness: %s", strerror(errno));
  char id[33];
  snprintf(id, sizeof id, "%016llx%016llx", bits[0], bits[1]);
  lua_pushstring(L, id);
  return 1;
}

void open_system(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"now", system_now},
      {"wall_ms", system_wall_ms},
      {"sleep", system_sleep},
      {"is_ready", system_is_ready},
      {"stderr_is_broken", system_stderr_is_broken},
      {"is_utf8", system_is_utf8},
      {"can_yield", system_can_yield},
      {"hostname", system_hostname},
      {"random_id", system_random_id},
      {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
