// nginx cannot watch a descriptor that it did not open, but it can connect to a Unix socket.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "binding/engine_ref.h"
#include "os/descriptor.h"

static int listen_at(const struct sockaddr_un *address) {
  int listener = descriptor_socket(AF_UNIX, SOCK_STREAM, 0, NEVER_BLOCKS);
  if (listener < 0) return -1;
  if (bind(listener, (const struct sockaddr *)address, sizeof *address) == 0 &&
      listen(listener, 1) == 0)
    return listener;
  return descriptor_abandon(listener);
}

static void ring_through(Roster *roster, int connection) {
  roster_lock(roster);
  roster_await_ring(roster);
  int replaced = roster->to_lua.ringer;
  roster->to_lua.ringer = connection;
  wakeup_ring(connection); // for whatever came before
  roster_unlock(roster);
  close(replaced);
}

// Arguments: a private folder, and a function that connects to the path that it is given without
// waiting. From then on, that connection gets a byte whenever the worker has events.
int engine_relay(lua_State *L) {
  Roster *roster = &usable_engine(L, check_self(L))->roster;
  luaL_argcheck(L, roster->to_lua.listener >= 0, 1, "not connected");
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const char *path = lua_pushfstring(L, "%s/%d.sock", luaL_checkstring(L, 2), (int)getpid());
  if (strlen(path) >= sizeof address.sun_path)
    return push_failure(L, lua_pushfstring(L, "%s is too long for a socket's path", path));
  memcpy(address.sun_path, path, strlen(path));

  unlink(path); // left by a killed process that had this id
  int listener = listen_at(&address);
  if (listener < 0) return push_system_failure(L, path);
  lua_pushvalue(L, 3);
  lua_pushvalue(L, -2);
  int raised = lua_pcall(L, 1, 0, 0);
  int connection = descriptor_accept(listener), error = errno;
  close(listener);
  unlink(address.sun_path);
  if (connection >= 0) ring_through(roster, connection);
  if (raised) return push_failure(L, lua_tostring(L, -1));
  errno = error;
  if (connection < 0) return push_system_failure(L, address.sun_path);
  lua_pushboolean(L, true);
  return 1;
}
