// One run as a Lua object: its beginning and end, its stop flag and its time slice.
#include "binding/run.h"

#include "os/clock.h"

#define TIGHT_LOOP 1e-6

static bool is_live(const Run *run) {
  return run->slot && is_usable(run->engine);
}

static StopReason stop_reason(const Run *run) {
  if (!run->slot) return STOP_NONE;
  return (StopReason)atomic_load_explicit(&run->slot->process.stop, memory_order_relaxed);
}

static void queue_line(Lines *lines, Text line, bool cut) {
  Run *run = lines->owner;
  if (is_live(run)) roster_add_line(&run->engine->roster, run->slot, lines->stream, line, cut);
}

Lines run_new_lines(Run *run, Stream stream) {
  return (Lines){queue_line, run, stream, run->engine->roster.max_line_characters, {0}};
}

static void flush_streams(Run *run) {
  lines_flush(&run->streams[STREAM_STDOUT]);
  lines_flush(&run->streams[STREAM_STDERR]);
}

// Arguments: the engine and a launched process's index. Returns the run, and whether its output
// is captured.
static int run_create(lua_State *L) {
  const EngineRef *ref = luaL_checkudata(L, 1, ENGINE_CLASS);
  size_t index = (size_t)luaL_checkinteger(L, 2) - 1;
  Run *run = new_object(L, RUN_CLASS, sizeof *run);
  run->tag = RUN_TAG;
  Engine *engine = usable_engine(L, ref); // only now, since allocating may run its finalizer
  luaL_argcheck(L, index < engine->roster.count, 2, "no such process");
  engine_retain(run->engine = engine);
  run->slot = &engine->roster.slots[index];
  run->captured = run->slot->log != NULL; // only this thread ever changes it
  run->streams[STREAM_STDOUT] = run_new_lines(run, STREAM_STDOUT);
  run->streams[STREAM_STDERR] = run_new_lines(run, STREAM_STDERR);
  lua_pushboolean(L, run->captured);
  return 2;
}

static int run_accept(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  if (is_live(run)) roster_accept(&run->engine->roster, run->slot);
  return 0;
}

static int run_finish(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  flush_streams(run);
  if (is_live(run)) roster_finish(&run->engine->roster, run->slot, lua_toboolean(L, 2));
  run->slot = NULL;
  run->captured = false;
  return 0;
}

static int push_stop_reason(lua_State *L, StopReason reason) {
  if (reason == STOP_NONE)
    lua_pushboolean(L, false);
  else
    lua_pushstring(L, reason == STOP_REQUESTED ? "stop" : "shutdown");
  return 1;
}

static int run_stop_reason(lua_State *L) {
  return push_stop_reason(L, stop_reason(check_tagged(L, RUN_TAG)));
}

// Begins a time slice of the given length that ends by the given moment, and marks the run as the
// VM's holder. Returns whether the scheduler is needed elsewhere, and why a stop has come.
static int run_enter(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  if (!run->slot) return 0;
  Roster *roster = &run->engine->roster;
  double now = clock_now(), end = now + lua_tonumber(L, 2), latest = lua_tonumber(L, 3);
  run->slice_end = end < latest ? end : latest;
  run->skips_clock = false;
  atomic_store_explicit(&roster->holder, (int)(run->slot - roster->slots), memory_order_relaxed);
  bool interrupted = run->slice_end <= now || atomic_load(&roster->has_events);
  StopReason reason = stop_reason(run);
  if (!interrupted && reason == STOP_NONE) return 0;
  lua_pushboolean(L, interrupted);
  return 1 + push_stop_reason(L, reason);
}

static int run_slice_is_spent(lua_State *L) {
  lua_pushboolean(L, clock_now() >= ((Run *)check_tagged(L, RUN_TAG))->slice_end);
  return 1;
}

// Reading the clock is most of a checkpoint's cost, so in a tight loop every other one skips it.
static bool has_time_left(Run *run) {
  if (run->skips_clock) {
    run->skips_clock = false;
    return true;
  }
  double now = clock_now();
  bool time_left = now < run->slice_end;
  run->skips_clock = time_left && now - run->clock_read_at < TIGHT_LOOP;
  run->clock_read_at = now;
  return time_left;
}

static bool needs_attention(Run *run) {
  return stop_reason(run) != STOP_NONE || run->cancelled_scopes > 0 || !has_time_left(run);
}

static int run_needs_attention(lua_State *L) {
  lua_pushboolean(L, needs_attention(check_tagged(L, RUN_TAG)));
  return 1;
}

// Takes how many more of the run's open scopes are cancelled.
static int run_count_cancelled(lua_State *L) {
  ((Run *)check_tagged(L, RUN_TAG))->cancelled_scopes += (int)luaL_checkinteger(L, 2);
  return 0;
}

#if LUA_VERSION_NUM > 501
static int nothing_more(lua_State *L, int status, lua_KContext context) {
  (void)L;
  (void)status;
  (void)context;
  return 0;
}
#endif

// Upvalues: the run, and what to call when there is something to do. LuaJIT cannot yield through
// a C function, so there that is returned for the caller to call.
static int checkpoint(lua_State *L) {
  Run *run = lua_touserdata(L, lua_upvalueindex(1));
  if (!needs_attention(run)) return 0;
  lua_pushvalue(L, lua_upvalueindex(2));
#if LUA_VERSION_NUM > 501
  lua_callk(L, 0, 0, 0, nothing_more);
  return 0;
#else
  return 1;
#endif
}

static int run_make_checkpoint(lua_State *L) {
  check_tagged(L, RUN_TAG);
  lua_settop(L, 2);
  lua_pushcclosure(L, checkpoint, 2);
  return 1;
}

static int run_flush(lua_State *L) {
  flush_streams(check_tagged(L, RUN_TAG));
  return 0;
}

static int run_collect(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  run->slot = NULL;
  flush_streams(run);
  if (is_usable(run->engine)) engine_release(run->engine);
  *run = (Run){.tag = RUN_TAG};
  return 0;
}

void open_run(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"accept", run_accept},
      {"finish", run_finish},
      {"stop_reason", run_stop_reason},
      {"enter", run_enter},
      {"slice_is_spent", run_slice_is_spent},
      {"needs_attention", run_needs_attention},
      {"count_cancelled", run_count_cancelled},
      {"make_checkpoint", run_make_checkpoint},
      {"log", run_log},
      {"flush", run_flush},
      {NULL, NULL},
  };
  define_class(L, RUN_CLASS, methods, run_collect);
  lua_pushcfunction(L, run_create);
  lua_setfield(L, -2, "run");
}
