// The parts of synapsys.server.native. Each adds its functions to the table on top of the stack.
#pragma once

#include "binding/binding.h"

void open_http(lua_State *L);
void open_fetch(lua_State *L);
void open_interrupts(lua_State *L);
