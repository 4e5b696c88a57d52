// Ties a child to a run: its output goes to the run's log, and the run's stop reaches it.
#pragma once

#include "io/child.h"
#include "worker/roster.h"

typedef struct {
  ChildLog log;
  StopListener listener;
  Child *child;
  bool stoppable; // or else only a shutdown's deadline ends it

  Roster *roster;
  Slot *slot;
  const RunLog *run_log;
  Lines streams[2];
  int64_t time_ms; // of the bytes that are being split
} ChildTie;

// From the host's thread, before the child starts.
void child_tie_init(ChildTie *tie, Roster *roster, Slot *slot);

// Between these two calls the child hears of stops.
void child_tie_listen(ChildTie *tie, Child *child, bool stoppable);
void child_tie_unlisten(ChildTie *tie);

// Once the child's thread has ended: logs its unfinished lines.
void child_tie_flush(ChildTie *tie);
