// What the two halves of the run's binding share.
#pragma once

#include "binding/engine_ref.h"

#define RUN_CLASS "synapsys.run"

#define RUN_TAG UINT64_C(0x53796e52756e2121)

typedef struct {
  uint64_t tag;
  Engine *engine;
  Slot *slot; // NULL once the run is over, when the slot may serve another
  bool captured;
  int cancelled_scopes; // while there are any, checkpoints ask Lua
  double slice_end, clock_read_at;
  bool skips_clock; // at the next checkpoint
  Lines streams[2];
} Run;

// An assembler whose lines go to the run's log.
Lines run_new_lines(Run *run, Stream stream);

// Copy the arguments of print or write, from `first` to `last` on the stack, into the run's log.
void copy_print(lua_State *L, Run *run, int tostring, int first, int last);
void copy_write(lua_State *L, Run *run, Stream stream, int first, int last);

// The method that takes whole lines.
int run_log(lua_State *L);
