// How a binding makes a wait. Its function takes the engine and the wait's id first, and is called
// through Pending:add.
#pragma once

#include "binding/engine_ref.h"

enum { WAIT_ENGINE = 1, WAIT_ID, WAIT_ARGUMENTS };

// Pushes a finished wait's result, or nil and a message, and returns how many values that is.
typedef int WaitResult(lua_State *L, Wait *wait);

// Pushes the object that owns the new wait, for the caller to fill in. `push_result` may be NULL.
Wait *new_wait(lua_State *L, const WaitKind *kind, WaitResult *push_result);

// With that object on top. Returns it, or nil and a message.
int submit_wait(lua_State *L);

// Functions that make waits and live in other files.
int wait_request(lua_State *L);
