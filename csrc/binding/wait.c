// Waits as Lua objects. Each is submitted when it is made, and ends in a `wait_over` event.
#include "binding/wait.h"

#include <errno.h>

#include "io/delay.h"
#include "io/poll.h"
#include "os/clock.h"

#define WAIT_CLASS "synapsys.wait"

typedef struct {
  Engine *engine;
  Wait *wait;
  WaitResult *push_result;
  bool pending; // submitted, and not yet reported to Lua
} WaitRef;

Wait *new_wait(lua_State *L, const WaitKind *kind, WaitResult *push_result) {
  const EngineRef *engine_ref = luaL_checkudata(L, WAIT_ENGINE, ENGINE_CLASS);
  int id = (int)luaL_checkinteger(L, WAIT_ID);
  WaitRef *ref = new_object(L, WAIT_CLASS, sizeof *ref);
  engine_retain(ref->engine = usable_engine(L, engine_ref));
  ref->push_result = push_result;
  ref->wait = wait_new(kind, id);
  if (!ref->wait) luaL_error(L, "[Synapsys] not enough memory");
  return ref->wait;
}

int submit_wait(lua_State *L) {
  WaitRef *ref = lua_touserdata(L, -1);
  ref->pending = waits_submit(&ref->engine->waits, ref->wait);
  return ref->pending ? 1 : push_system_failure(L, "cannot start the I/O thread");
}

static int push_readiness(lua_State *L, Wait *wait) {
  errno = ((Poll *)wait)->error;
  if (errno == EBADF) return push_failure(L, "closed");
  if (errno) return push_system_failure(L, "cannot watch the descriptor");
  lua_pushboolean(L, true);
  return 1;
}

static short check_events(lua_State *L, int index) {
  return luaL_checkstring(L, index)[0] == 'w' ? POLLOUT : POLLIN;
}

// Arguments: the engine, a descriptor, "r" or "w", and seconds. Blocks until the descriptor is
// ready or the engine has an event. Returns whether it is ready, and else the seconds spent.
static int await_descriptor(lua_State *L) {
  const Engine *engine = usable_engine(L, check_tagged(L, ENGINE_TAG));
  struct pollfd both[] = {{(int)luaL_checkinteger(L, 2), check_events(L, 3), 0},
                          {engine->roster.to_lua.listener, POLLIN, 0}};
  double began = clock_now();
  poll(both, 2, (int)(luaL_checknumber(L, 4) * 1000));
  bool ready = both[0].revents && !(both[0].revents & POLLNVAL);
  lua_pushboolean(L, ready);
  lua_pushnumber(L, ready ? 0 : clock_now() - began);
  return 2;
}

// Further arguments: a descriptor, and "r" or "w".
static int wait_watch(lua_State *L) {
  int descriptor = (int)luaL_checkinteger(L, WAIT_ARGUMENTS);
  short events = check_events(L, WAIT_ARGUMENTS + 1);
  Poll *poll = (Poll *)new_wait(L, &POLL_KIND, push_readiness);
  return poll_aim(poll, descriptor, events) ? submit_wait(L) : push_failure(L, "closed");
}

// Further argument: the moment.
static int wait_delay(lua_State *L) {
  double until = luaL_checknumber(L, WAIT_ARGUMENTS);
  ((Delay *)new_wait(L, &DELAY_KIND, NULL))->until = until;
  return submit_wait(L);
}

static void release_wait(void *wait) {
  wait_release(wait);
}

// Once, after the event.
static int wait_result(lua_State *L) {
  WaitRef *ref = check_self(L);
  ref->pending = false;
  if (!ref->push_result) return 0;
  Guard *guard = new_guard(L, release_wait);
  Wait *wait = guard->object = ref->wait; // NULL if a finalizer has just closed it
  ref->wait = NULL;
  int results = wait ? ref->push_result(L, wait) : push_failure(L, "the wait was closed");
  guard_release(guard);
  return results;
}

static int wait_close(lua_State *L) {
  WaitRef *ref = check_self(L);
  if (is_usable(ref->engine)) {
    if (ref->pending) wait_cancel(ref->wait);
    if (ref->wait) wait_release(ref->wait);
    engine_release(ref->engine);
  }
  *ref = (WaitRef){0};
  return 0;
}

void open_wait(lua_State *L) {
  static const luaL_Reg methods[] = {{"result", wait_result}, {"close", wait_close}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"watch", wait_watch},
                                       {"delay", wait_delay},
                                       {"request", wait_request},
                                       {"await_descriptor", await_descriptor},
                                       {NULL, NULL}};
  define_class(L, WAIT_CLASS, methods, wait_close);
  luaL_setfuncs(L, functions, 0);
}
