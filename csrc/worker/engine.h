// One worker's native side: the roster, the thread that beats for it, and the I/O thread.
#pragma once

#include "io/waits.h"
#include "worker/heartbeat.h"
#include "worker/watchdog.h"

// Lua's objects and the threads each hold a reference, so any may go first.
typedef struct {
  atomic_int references;
  unsigned generation;
  bool listens_for_signals; // the host's thread alone uses this
  Roster roster;
  Exchange exchange;
  Reactor reactor; // the heartbeat's own, as is the sender
  Sender sender;
  Heartbeat heartbeat;
  Watchdog watchdog;
  Waits waits;
} Engine;

// NULL without memory. Name the processes, then call exchange_init.
Engine *engine_new(size_t process_count, size_t max_log_bytes);
void engine_retain(Engine *engine);
void engine_release(Engine *engine);

// Opens the descriptor that tells Lua of events. Sets errno when it fails.
bool engine_open(Engine *engine);

// After heartbeat_open. Sets errno when it fails. Without it the engine is driven by hand.
bool engine_start(Engine *engine, bool listen_for_signals);

// Ends the threads, closes the descriptors and gives the signals back. The roster stays readable.
void engine_close(Engine *engine);
