// What the bindings of the engine, its runs, its waits and the outbox share.
#pragma once

#include "binding/binding.h"
#include "http/lifetime.h"
#include "worker/engine.h"

#define ENGINE_CLASS "synapsys.engine"
#define FORKED_MESSAGE "this worker was started before a fork; start it in the child instead"

#define ENGINE_TAG UINT64_C(0x53796e456e67696e)

typedef struct {
  uint64_t tag;
  bool closed;
  Engine *engine;
} EngineRef;

static inline bool is_usable(const Engine *engine) {
  return engine && !is_inherited(engine->generation);
}

// Raises unless the engine can be locked.
Engine *usable_engine(lua_State *L, const EngineRef *ref);

// The process whose index is this argument. Raises if there is none.
Slot *check_slot(lua_State *L, Roster *roster, int argument);

// Leaves the strings on the stack. Also prepares libcurl.
HttpOptions check_http_options(lua_State *L, int index);

// Engine methods that live in other files.
int engine_compose(lua_State *L);
int engine_receive(lua_State *L);
int engine_fail(lua_State *L);
int engine_status(lua_State *L);
int engine_state(lua_State *L);
int engine_await_probe(lua_State *L);
int engine_relay(lua_State *L);
