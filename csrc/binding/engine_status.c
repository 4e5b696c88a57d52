// What Lua can read of an engine. Each function copies under the lock, and only then calls Lua.
#include <poll.h>

#include "binding/engine_ref.h"

// Returns whether the last beat succeeded (nil before the first), the last failure, and the
// lines queued and dropped.
int engine_status(lua_State *L) {
  Roster *roster = &usable_engine(L, check_self(L))->roster;
  roster_lock(roster);
  bool connected = !roster->outage.under_way, ever_settled = roster->ever_settled;
  Failure failure = roster->outage.latest;
  int64_t queued = roster->logs.lines, dropped = roster->logs.dropped;
  roster_unlock(roster);
  ever_settled ? lua_pushboolean(L, connected) : lua_pushnil(L);
  lua_pushstring(L, failure.cause ? failure.message : NULL);
  lua_pushinteger(L, (lua_Integer)queued);
  lua_pushinteger(L, (lua_Integer)dropped);
  return 4;
}

// Returns a process's state, and its latest run's id if it has one.
int engine_state(lua_State *L) {
  Roster *roster = &usable_engine(L, check_self(L))->roster;
  const Slot *slot = check_slot(L, roster, 2);
  roster_lock(roster);
  Report report = slot->process.report;
  roster_unlock(roster);
  lua_pushstring(L, state_name(report.state));
  report.run_id.known ? push_digits(L, report.run_id.value) : lua_pushnil(L);
  return 2;
}

// Blocks until the probe has ended, which its timeouts bound, or a signal has begun the shutdown.
// Returns the cause of its failure or nil, the message, the status and the reply.
int engine_await_probe(lua_State *L) {
  Engine *engine = usable_engine(L, check_self(L));
  luaL_argcheck(L, engine->reactor.started, 1, "not connected");
  const Heartbeat *heartbeat = &engine->heartbeat;
  Roster *roster = &engine->roster;
  while (!atomic_load(&heartbeat->probed)) {
    // A note follows `probed`. The first beat's own events come a moment before it.
    descriptor_wait(roster->to_lua.listener, POLLIN, 0.1);
    roster_lock(roster);
    bool serving = roster->phase == PHASE_SERVING;
    roster_unlock(roster);
    if (!serving) return 0;
  }
  lua_pushstring(L, heartbeat->probe_failure.cause);
  lua_pushstring(L, heartbeat->probe_failure.message);
  lua_pushinteger(L, heartbeat->probe.status);
  push_text(L, buffer_text(&heartbeat->probe.reply));
  return 4;
}
