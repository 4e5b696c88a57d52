// Reads what child/process.lua asks for.
#pragma once

#include "binding/binding.h"
#include "io/child.h"

// Leaves on the stack all that the plan points to. `in_run` withholds the SDK's credentials.
ChildPlan check_child_plan(lua_State *L, int index, bool in_run);
