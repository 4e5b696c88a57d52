// What the native thread does when Lua cannot: starts the shutdown at a signal, and speaks up
// when a body or the host keeps Lua busy.
#pragma once

#include "worker/roster.h"

typedef struct {
  Roster *roster;
  double interval, shutdown_timeout;
  bool logs_to_stderr; // then a warning need not wait for Lua

  bool watches_signals;
  unsigned signals_seen;
  double first_signal_at; // or NEVER
  double warned_about;    // the `unheard_since` of the last warning
} Watchdog;

// Returns when to call again.
double watchdog_advance(Watchdog *watchdog, double now);
