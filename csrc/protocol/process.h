// One process's lifecycle and the contract's command table. No I/O, clock, lock or Lua.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { STATE_IDLE, STATE_RUNNING, STATE_STOPPING, STATE_FAILED } State;
typedef enum { DESIRED_UNKNOWN, DESIRED_IDLE, DESIRED_RUNNING, DESIRED_STOPPING } Desired;
typedef enum { STOP_NONE, STOP_REQUESTED, STOP_SHUTDOWN } StopReason;

typedef struct {
  int64_t value;
  bool known;
} RunId;

typedef struct {
  Desired desired;
  int64_t token;
  RunId run_id;
} Command;

// What a beat says about a process. It is `running` or `stopping` exactly while a run is in flight,
// here or, if it is held, in the worker that this one replaces.
typedef struct {
  State state;
  int64_t ack_token;
  RunId run_id;
} Report;

typedef struct {
  Report report;
  Command start;      // meaningful while waiting or launching
  bool start_waiting; // Lua has yet to take it
  bool launching;     // Lua took it, and the body has yet to begin
  bool held;
  atomic_int stop; // a StopReason, which bodies read without the lock
} Process;

typedef enum {
  COMMAND_IGNORED,       // a duplicate or stale token
  COMMAND_ACKNOWLEDGED,  // nothing needed doing
  COMMAND_DEFERRED,      // not acknowledged, so Core sends it again
  COMMAND_START_WAITING, // not acknowledged until process_accept
  COMMAND_STOP_SIGNALLED,
} Handling;

Handling process_apply(Process *process, Command command);

// A waiting start goes through process_launch, then either process_accept and, when the run is
// over, process_finish; or, if the body cannot be scheduled, process_finish as a failure.
bool process_launch(Process *process);
void process_accept(Process *process);
void process_finish(Process *process, bool failed);

// Makes a process at rest `stopping`, until process_finish. False if it is not at rest.
bool process_hold(Process *process, RunId run_id);

// Discards a waiting start. True if this signalled a running body.
bool process_shut_down(Process *process);

const char *state_name(State state);
