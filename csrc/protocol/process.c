#include "protocol/process.h"

static void acknowledge(Process *process, int64_t token) {
  if (token > process->report.ack_token) process->report.ack_token = token;
}

static bool signal_stop(Process *process, StopReason reason) {
  if (process->report.state != STATE_RUNNING) return false;
  process->report.state = STATE_STOPPING;
  atomic_store(&process->stop, reason);
  return true;
}

Handling process_apply(Process *process, Command command) {
  // Duplicate or stale token.
  if (command.token <= process->report.ack_token) return COMMAND_IGNORED;

  // Only Core's latest command counts: the operator may have withdrawn the earlier start.
  process->start_waiting = false;
  State state = process->report.state;

  // Start while idle or failed.
  if (command.desired == DESIRED_RUNNING && (state == STATE_IDLE || state == STATE_FAILED)) {
    process->start = command;
    process->start_waiting = true;
    return COMMAND_START_WAITING;
  }

  // Start while stopping, or while it is not yet known whether the last start will be accepted.
  if (command.desired == DESIRED_RUNNING && (state == STATE_STOPPING || process->launching))
    return COMMAND_DEFERRED;

  // A state from a newer Core must not be claimed as handled.
  if (command.desired == DESIRED_UNKNOWN) return COMMAND_DEFERRED;

  // Stop while running.
  if (command.desired == DESIRED_STOPPING && signal_stop(process, STOP_REQUESTED)) {
    acknowledge(process, command.token);
    return COMMAND_STOP_SIGNALLED;
  }

  // Start while running; stop while idle, failed or stopping; desiredState idle.
  acknowledge(process, command.token);
  return COMMAND_ACKNOWLEDGED;
}

bool process_launch(Process *process) {
  if (!process->start_waiting) return false;
  process->start_waiting = false;
  process->launching = true;
  process->report.state = STATE_RUNNING;
  process->report.run_id = process->start.run_id;
  atomic_store(&process->stop, STOP_NONE);
  return true;
}

void process_accept(Process *process) {
  if (process->launching) acknowledge(process, process->start.token);
  process->launching = false;
}

void process_finish(Process *process, bool failed) {
  process->launching = process->held = false;
  process->report.state = failed ? STATE_FAILED : STATE_IDLE;
}

bool process_hold(Process *process, RunId run_id) {
  if (process->report.state == STATE_RUNNING || process->report.state == STATE_STOPPING)
    return false;
  process->start_waiting = false;
  process->held = true;
  process->report.state = STATE_STOPPING;
  process->report.run_id = run_id;
  return true;
}

bool process_shut_down(Process *process) {
  process->start_waiting = false;
  return signal_stop(process, STOP_SHUTDOWN);
}

const char *state_name(State state) {
  static const char *const names[] = {"idle", "running", "stopping", "failed"};
  return names[state];
}
