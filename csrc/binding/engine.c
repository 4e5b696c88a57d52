// The engine as a Lua object. Nothing here calls into Lua while holding the roster's lock.
#include <stdio.h>
#include <stdlib.h>

#include "binding/engine_ref.h"
#include "io/poll.h"
#include "os/clock.h"

static const char *why_unusable(const EngineRef *ref) {
  return ref->engine ? FORKED_MESSAGE : "the worker has been garbage-collected";
}

Engine *usable_engine(lua_State *L, const EngineRef *ref) {
  if (!is_usable(ref->engine)) luaL_error(L, "[Synapsys] %s", why_unusable(ref));
  return ref->engine;
}

HttpOptions check_http_options(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  if (!lifetime_prepare()) luaL_error(L, "[Synapsys] libcurl could not be initialised");
  return (HttpOptions){
      .token = string_field(L, index, "token"),
      .ca_file = string_field(L, index, "ca_file"),
      .client_cert = string_field(L, index, "client_cert"),
      .client_key = string_field(L, index, "client_key"),
      .proxy = string_field(L, index, "proxy"),
      .connect_timeout = number_field(L, index, "connect_timeout"),
      .request_timeout = number_field(L, index, "request_timeout"),
  };
}

static Text text_field(lua_State *L, int index, const char *key) {
  const char *value = string_field(L, index, key);
  return text_of(value ? value : "");
}

static bool name_processes(lua_State *L, int list, Roster *roster) {
  int process = lua_gettop(L) + 1;
  bool named = true;
  for (size_t i = 0; named && i < roster->count; i++) {
    lua_rawgeti(L, list, (int)i + 1);
    luaL_checktype(L, process, LUA_TTABLE);
    named = roster_name(roster, i, text_field(L, process, "name"),
                        text_equals(text_field(L, process, "type"), TEXT("endless")));
    lua_settop(L, process - 1);
  }
  return named;
}

// Arguments: the settings, the list of processes and its length.
static int engine_create(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_checktype(L, 2, LUA_TTABLE);
  size_t count = (size_t)luaL_checkinteger(L, 3);
  Text worker_name = text_field(L, 1, "worker_name"), host = text_field(L, 1, "host");
  EngineRef *ref = new_object(L, ENGINE_CLASS, sizeof *ref);
  ref->tag = ENGINE_TAG;
  Engine *engine = ref->engine = engine_new(count, (size_t)number_field(L, 1, "log_queue_bytes"));
  if (!engine || !name_processes(L, 2, &engine->roster))
    return push_failure(L, "not enough memory");

  engine->roster.capture = boolean_field(L, 1, "capture_console");
  engine->roster.eager = boolean_field(L, 1, "eager_heartbeats");
  double request_timeout = number_field(L, 1, "request_timeout"); // none if driven by hand
  if (request_timeout > 0) engine->roster.request_timeout = request_timeout;
  roster_limit_lines(&engine->roster, (size_t)number_field(L, 1, "log_line_characters"));
  engine->heartbeat.interval = engine->watchdog.interval = number_field(L, 1, "heartbeat_interval");
  engine->watchdog.shutdown_timeout = number_field(L, 1, "shutdown_timeout");
  ExchangeOptions options = {
      .worker_name = worker_name,
      .host = host,
      .interval = (int64_t)engine->heartbeat.interval,
      .max_lines = (size_t)number_field(L, 1, "log_batch_lines"),
      .max_bytes = (size_t)number_field(L, 1, "log_batch_bytes"),
  };
  if (exchange_init(&engine->exchange, &engine->roster, &options)) return 1;
  return push_failure(L, "not enough memory");
}

// Arguments: the engine, HTTP options, and a table of health_url, beat_url, probe, signals, stderr.
static int engine_connect(lua_State *L) {
  static const char *const probe_modes[] = {"advisory", "required", "only", NULL};
  Engine *engine = usable_engine(L, check_self(L));
  luaL_argcheck(L, !engine->heartbeat.beat.owner, 1, "already connected");
  luaL_checktype(L, 3, LUA_TTABLE);
  HttpOptions options = check_http_options(L, 2);
  lua_getfield(L, 3, "probe");
  engine->heartbeat.probe_mode = (ProbeMode)luaL_checkoption(L, lua_gettop(L), NULL, probe_modes);
  engine->watchdog.logs_to_stderr = boolean_field(L, 3, "stderr");
  if (!heartbeat_open(&engine->heartbeat, string_field(L, 3, "health_url"),
                      string_field(L, 3, "beat_url"), &options))
    return push_failure(L, "libcurl refused the connection settings, or ran out of memory");
  if (!engine_start(engine, boolean_field(L, 3, "signals")))
    return push_system_failure(L, "cannot start the heartbeat thread");
  lua_pushboolean(L, true);
  return 1;
}

// For an engine that sends no heartbeats, but whose host watches `pollfd`.
static int engine_open_method(lua_State *L) {
  if (!engine_open(usable_engine(L, check_self(L))))
    return push_system_failure(L, "cannot open the worker's descriptor");
  lua_pushboolean(L, true);
  return 1;
}

// True while the engine is open and has no events, and the given moment has not come. Makes no
// system call.
static int engine_is_quiet(lua_State *L) {
  const EngineRef *ref = check_tagged(L, ENGINE_TAG);
  lua_pushboolean(L, !ref->closed && is_usable(ref->engine) &&
                         !roster_needs_lua(&ref->engine->roster) &&
                         clock_is_before(lua_tonumber(L, 2)));
  return 1;
}

static int engine_problem(lua_State *L) {
  const EngineRef *ref = check_self(L);
  if (is_usable(ref->engine)) return 0;
  lua_pushstring(L, why_unusable(ref));
  return 1;
}

static int push_note(lua_State *L, Note *note) {
  char text[MAX_NOTE_BYTES];
  const char *level = note->level;
  memcpy(text, note->text, sizeof text);
  free(note); // before Lua can raise
  lua_pushstring(L, level);
  lua_pushstring(L, text);
  return 2;
}

// Returns nothing, or the kind of event and what goes with it.
static int engine_next_event(lua_State *L) {
  static const char *const kinds[] = {
      [EVENT_NOTE] = "note",           [EVENT_WAIT_OVER] = "wait_over",
      [EVENT_STOP] = "stop",           [EVENT_START] = "start",
      [EVENT_DRAINING] = "draining",   [EVENT_FINISHED] = "finished",
      [EVENT_LAST_BEAT] = "last_beat",
  };
  Engine *engine = ((EngineRef *)check_self(L))->engine;
  if (!is_usable(engine) || !roster_needs_lua(&engine->roster)) return 0;
  Event event = roster_next_event(&engine->roster);
  int details = 1;
  if (event.kind == EVENT_NONE) return 0;
  if (event.kind == EVENT_NOTE) {
    details = push_note(L, LIST_ITEM(event.item, Note, link));
  } else if (event.kind == EVENT_WAIT_OVER) {
    Wait *wait = LIST_ITEM(event.item, Wait, link);
    lua_pushinteger(L, wait->id);
    wait_release(wait);
  } else if (event.slot) {
    lua_pushinteger(L, event.slot - engine->roster.slots + 1);
  } else {
    lua_pushnumber(L, event.deadline);
  }
  lua_pushstring(L, kinds[event.kind]);
  lua_insert(L, -details - 1);
  return details + 1;
}

// Says that no body is executing.
static int engine_leave(lua_State *L) {
  Engine *engine = ((EngineRef *)check_self(L))->engine;
  if (!is_usable(engine)) return 0;
  atomic_store_explicit(&engine->roster.holder, NO_HOLDER, memory_order_relaxed);
  polls_doubt(&engine->waits);
  return 0;
}

Slot *check_slot(lua_State *L, Roster *roster, int argument) {
  size_t index = (size_t)luaL_checkinteger(L, argument) - 1;
  luaL_argcheck(L, index < roster->count, argument, "no such process");
  return &roster->slots[index];
}

// Fails a launched process for which no run could even be made.
static int engine_refuse(lua_State *L) {
  Roster *roster = &usable_engine(L, check_self(L))->roster;
  roster_finish(roster, check_slot(L, roster, 2), true);
  return 0;
}

// Arguments: a process's index, and perhaps the digits of the id of its run in another worker.
static int engine_hold(lua_State *L) {
  Roster *roster = &usable_engine(L, check_self(L))->roster;
  const char *digits = lua_type(L, 3) == LUA_TSTRING ? lua_tostring(L, 3) : NULL;
  RunId run_id = {digits ? strtoll(digits, NULL, 10) : 0, digits != NULL};
  lua_pushboolean(L, roster_hold(roster, check_slot(L, roster, 2), run_id));
  return 1;
}

// Arguments: a held process's index, and whether its run failed.
static int engine_release_held(lua_State *L) {
  Roster *roster = &usable_engine(L, check_self(L))->roster;
  lua_pushboolean(L, roster_release(roster, check_slot(L, roster, 2), lua_toboolean(L, 3)));
  return 1;
}

static int engine_pollfd(lua_State *L) {
  const Engine *engine = ((EngineRef *)check_self(L))->engine;
  if (!is_usable(engine) || engine->roster.to_lua.listener < 0) return 0;
  lua_pushinteger(L, engine->roster.to_lua.listener);
  return 1;
}

static int engine_shut_down(lua_State *L) {
  roster_shut_down(&usable_engine(L, check_self(L))->roster, luaL_checknumber(L, 2));
  return 0;
}

static int engine_close_method(lua_State *L) {
  EngineRef *ref = check_self(L);
  ref->closed = true;
  if (is_usable(ref->engine)) engine_close(ref->engine);
  return 0;
}

// Nobody is left to hand a note to, and the loss must not be silent.
static void warn_of_unsent_lines(Engine *engine) {
  roster_lock(&engine->roster);
  bool loses_lines = engine->roster.phase == PHASE_SERVING && engine->roster.logs.lines > 0;
  roster_unlock(&engine->roster);
  if (loses_lines && engine->watchdog.logs_to_stderr)
    fputs("[Synapsys] a worker ended with log lines unsent; call worker:shutdown()\n", stderr);
}

static int engine_collect(lua_State *L) {
  EngineRef *ref = check_self(L);
  if (is_usable(ref->engine)) {
    engine_close(ref->engine);
    warn_of_unsent_lines(ref->engine);
    engine_release(ref->engine);
  }
  ref->engine = NULL;
  return 0;
}

void open_engine(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"await_probe", engine_await_probe},
      {"problem", engine_problem},
      {"next_event", engine_next_event},
      {"leave", engine_leave},
      {"refuse", engine_refuse},
      {"pollfd", engine_pollfd},
      {"status", engine_status},
      {"state", engine_state},
      {"compose", engine_compose},
      {"receive", engine_receive},
      {"fail", engine_fail},
      {"shut_down", engine_shut_down},
      {"hold", engine_hold},
      {"release", engine_release_held},
      {"close", engine_close_method},
      {"open", engine_open_method},
      {NULL, NULL},
  };
  // These reach outside the program. As functions of the module, a sandbox can withhold them.
  static const luaL_Reg functions[] = {
      {"connect", engine_connect}, {"relay", engine_relay}, {NULL, NULL}};
  define_class(L, ENGINE_CLASS, methods, engine_collect);
  luaL_getmetatable(L, ENGINE_CLASS);
  luaL_setfuncs(L, functions, 1);
  lua_pushcfunction(L, engine_create);
  lua_setfield(L, -2, "engine");
  lua_pushcfunction(L, engine_is_quiet);
  lua_setfield(L, -2, "is_quiet");
}
