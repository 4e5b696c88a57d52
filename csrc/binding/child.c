// A child process as a Lua object. Closing or collecting it kills what is still alive.
#include <limits.h>
#include <unistd.h>

#include "binding/child_plan.h"
#include "binding/run.h"
#include "worker/child_tie.h"

#define CHILD_CLASS "synapsys.child"

typedef struct {
  bool open;
  unsigned generation;
  Engine *engine; // NULL outside a run, and then `tie` is unused
  Child child;
  ChildTie tie;
  Buffer problem, taken[CHILD_OUTPUTS]; // here, so that a Lua error cannot leak them
} ChildRef;

// After a fork the child, its thread and its locks all belong to the other process.
static bool is_ours(const ChildRef *ref) {
  return ref->open && !is_inherited(ref->generation);
}

static void release(ChildRef *ref) {
  if (is_ours(ref)) {
    if (ref->engine) child_tie_unlisten(&ref->tie);
    child_close(&ref->child);
    if (ref->engine) child_tie_flush(&ref->tie);
    if (ref->engine) engine_release(ref->engine);
  }
  ref->open = false;
  buffer_free(&ref->problem);
  for (int i = 0; i < CHILD_OUTPUTS; i++) buffer_free(&ref->taken[i]);
}

// Arguments: the plan, and the native run if there is one. Returns the child, or nil and the cause.
static int child_spawn(lua_State *L) {
  lua_settop(L, 2);
  const Run *run = lua_isnil(L, 2) ? NULL : luaL_checkudata(L, 2, RUN_CLASS);
  ChildPlan plan = check_child_plan(L, 1, run != NULL);
  bool stoppable = boolean_field(L, 1, "stoppable");
  ChildRef *ref = new_object(L, CHILD_CLASS, sizeof *ref);
  if (run && (!run->slot || !is_usable(run->engine))) return push_failure(L, "the run has ended");
  if (!lifetime_prepare()) return push_failure(L, "not enough memory"); // it notices forks
  if (run) {
    engine_retain(ref->engine = run->engine);
    child_tie_init(&ref->tie, &run->engine->roster, run->slot);
    plan.log = &ref->tie.log;
  }
  for (int i = CHILD_STDOUT; i <= CHILD_STDERR; i++)
    if (plan.routes[i] == ROUTE_LOG && !(run && run->captured)) plan.routes[i] = ROUTE_INHERIT;

  ref->open = true;
  ref->generation = atomic_load(&fork_generation);
  if (child_start(&ref->child, &plan, &ref->problem)) {
    if (run) child_tie_listen(&ref->tie, &ref->child, stoppable);
    return 1;
  }
  lua_pushnil(L);
  push_text(L, ref->problem.failed ? TEXT("not enough memory") : buffer_text(&ref->problem));
  release(ref);
  return 2;
}

static ChildRef *check_open(lua_State *L) {
  ChildRef *ref = check_self(L);
  if (!is_ours(ref)) luaL_error(L, "[Synapsys] the child is closed, or was started before a fork");
  return ref;
}

// Readable when `take` has something to give.
static int child_pollfd(lua_State *L) {
  lua_pushinteger(L, check_open(L)->child.to_host.listener);
  return 1;
}

static int child_cancel_method(lua_State *L) {
  static const char *const names[] = {[CANCEL_STOP] = "stop",
                                      [CANCEL_SHUTDOWN] = "shutdown",
                                      [CANCEL_TIMEOUT] = "timeout",
                                      [CANCEL_OTHER] = "cancel",
                                      NULL};
  child_cancel(&check_open(L)->child, (CancelReason)luaL_checkoption(L, 2, "cancel", names));
  return 0;
}

static void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

static void push_ending(lua_State *L, ChildState state) {
  static const char *const outputs[] = {"stdout", "stderr", "reports"};
  lua_createtable(L, 0, 2);
  if (state.ending.kind == ENDING_EXIT || state.ending.kind == ENDING_SIGNAL) {
    lua_pushinteger(L, state.ending.code);
    lua_setfield(L, -2, state.ending.kind == ENDING_EXIT ? "status" : "signal");
  }
  if (state.ending.kind == ENDING_SIGNAL)
    set_string(L, "signal_name", signal_name(state.ending.code));
  if (state.overflowed >= 0) set_string(L, "overflowed", outputs[state.overflowed]);
  if (state.lost_output) set_string(L, "problem", "there was not enough memory for its output");
  lua_pushboolean(L, state.signalled);
  lua_setfield(L, -2, "signalled");
}

// Returns how it ended, or false; then what has come on stdout, on stderr and up the link.
static int child_take_method(lua_State *L) {
  ChildRef *ref = check_open(L);
  for (int i = 0; i < CHILD_OUTPUTS; i++) buffer_free(&ref->taken[i]);
  ChildState state = child_take(&ref->child, ref->taken);
  if (state.over)
    push_ending(L, state);
  else
    lua_pushboolean(L, false);
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    push_text(L, buffer_text(&ref->taken[i]));
    buffer_free(&ref->taken[i]);
  }
  return 1 + CHILD_OUTPUTS;
}

static int child_close_method(lua_State *L) {
  release(check_self(L));
  return 0;
}

static int working_folder(lua_State *L) {
  char path[PATH_MAX];
  lua_pushstring(L, getcwd(path, sizeof path));
  return 1;
}

void open_child(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"pollfd", child_pollfd},
      {"cancel", child_cancel_method},
      {"take", child_take_method},
      {"close", child_close_method},
      {NULL, NULL},
  };
  static const luaL_Reg functions[] = {
      {"spawn", child_spawn}, {"folder", working_folder}, {NULL, NULL}};
  define_class(L, CHILD_CLASS, methods, child_close_method);
  luaL_setfuncs(L, functions, 0);
}
