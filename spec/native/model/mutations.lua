-- Each fault replaces `from` with `to`, and the model must then report the promise in `breaks`.
local function in_table(fault, from, to, breaks)
  return { fault = fault, file = "protocol/process.c", from = from, to = to, breaks = breaks }
end

-- Adds a row to the top of the command table.
local function row(fault, condition, action, breaks)
  local anchor = "  State state = process->report.state;\n"
  return in_table(fault, anchor, ("%s if (%s) { %s }"):format(anchor, condition, action), breaks)
end

local ACK = "acknowledge(process, command.token); return COMMAND_ACKNOWLEDGED;"
local DEFER = "return COMMAND_DEFERRED;"
local QUEUE = "process->start = command; process->start_waiting = true; "
  .. "return COMMAND_START_WAITING;"
local ADOPT = "process->report.run_id = command.run_id;"
local START, STOP = "command.desired == DESIRED_RUNNING", "command.desired == DESIRED_STOPPING"

local function start_while(state)
  return START .. " && !process->launching && state == STATE_" .. state
end

local function stop_while(state)
  return STOP .. " && state == STATE_" .. state
end

local TOO_EAGER = "ackToken never passes an unhandled command"
local TOO_SLOW = "a handled command is acknowledged"
local UNHEARD = "Lua hears of every start and stop"
local NEW_ID = "a run's id never changes"
local CANCELLED = "a body is cancelled exactly when it was told to stop"

return {
  row("ignores a start while idle", start_while("IDLE"), DEFER, UNHEARD),
  row("ignores a start while failed", start_while("FAILED"), DEFER, UNHEARD),
  row(
    "acknowledges a start before its body begins",
    start_while("IDLE"),
    "acknowledge(process, command.token);",
    TOO_EAGER
  ),
  in_table(
    "keeps the old run id for a new run",
    "process->report.run_id = process->start.run_id;",
    "",
    "a run adopts its start's id"
  ),
  row(
    "runs a start while running",
    start_while("RUNNING"),
    "acknowledge(process, command.token);" .. QUEUE,
    "executions never overlap"
  ),
  row("leaves a start while running unacknowledged", start_while("RUNNING"), DEFER, TOO_SLOW),
  row("takes the run id of a start while running", start_while("RUNNING"), ADOPT, NEW_ID),
  row("runs a start while stopping", start_while("STOPPING"), QUEUE, "executions never overlap"),
  row("acknowledges a start while stopping", start_while("STOPPING"), ACK, TOO_EAGER),
  row("takes the run id of a start while stopping", start_while("STOPPING"), ADOPT, NEW_ID),
  row("acknowledges a stop without cancelling", stop_while("RUNNING"), ACK, CANCELLED),
  row(
    "leaves a stop while running unacknowledged",
    stop_while("RUNNING"),
    "signal_stop(process, STOP_REQUESTED); return COMMAND_STOP_SIGNALLED;",
    TOO_SLOW
  ),
  row("leaves a stop while idle unacknowledged", stop_while("IDLE"), DEFER, TOO_SLOW),
  row("leaves a stop while failed unacknowledged", stop_while("FAILED"), DEFER, TOO_SLOW),
  row("leaves a stop while stopping unacknowledged", stop_while("STOPPING"), DEFER, TOO_SLOW),
  row(
    "takes idle for a stop",
    "command.desired == DESIRED_IDLE",
    "command.desired = DESIRED_STOPPING;",
    CANCELLED
  ),
  row("acknowledges a state that it does not know", "!command.desired", ACK, TOO_EAGER),
  in_table(
    "applies a duplicate token",
    "command.token <= process->report.ack_token",
    "command.token < process->report.ack_token",
    "only a start that is still wanted"
  ),
  in_table(
    "takes a stale token for its own",
    "process->report.ack_token) return COMMAND_IGNORED;",
    "process->report.ack_token) { process->report.ack_token = command.token; return 0; }",
    "ackToken never falls"
  ),
  in_table(
    "acknowledges a start whose handler failed",
    "void process_finish(Process *process, bool failed) {",
    "void process_finish(Process *process, bool failed) { process_accept(process);",
    TOO_EAGER
  ),
  in_table(
    "reports a failure as idle",
    "failed ? STATE_FAILED : STATE_IDLE",
    "STATE_IDLE",
    "the state is the contract's"
  ),
  {
    fault = "obeys a reply during the shutdown",
    file = "worker/exchange.c",
    from = "is_new && roster->phase == PHASE_SERVING &&",
    to = "is_new &&",
    breaks = "only a start that is still wanted",
  },
  {
    fault = "sends a second final beat",
    file = "worker/heartbeat.c",
    from = "heartbeat->final_sent = true;",
    to = "",
    breaks = "there is at most one final beat",
  },
  {
    fault = "waits for a stubborn body until no time is left",
    file = "worker/roster.c",
    from = "deadline - reserve_of(roster, budget)",
    to = "deadline",
    breaks = "no body or beat in flight costs the worker its final beat",
  },
  {
    fault = "sends a backlog's oldest lines in the final beat",
    file = "worker/exchange.c",
    from = "exchange->is_final = final;",
    to = "exchange->is_final = final = false;",
    breaks = "the final beat carries a run's end",
  },
  {
    fault = "leaves the last drops out of the final notice",
    file = "protocol/log_ends.c",
    from = "log_queue_renew_notice(log);",
    to = "",
    breaks = "the final beat counts a run's gap",
  },
  {
    fault = "takes no notice of Core's time",
    file = "protocol/pace.c",
    from = "learn_time(pace, sent.lines, fmax(seconds, 1e-6));",
    to = "learn_time(pace, sent.lines, 1e-6);",
    breaks = "no beat is too large",
  },
  {
    fault = "forgets the lines of a failed beat",
    file = "worker/exchange.c",
    from = "log_queue_settle(&roster->logs, &exchange->batch, 0);",
    to = "log_queue_settle(&roster->logs, &exchange->batch, exchange->sent.lines);",
    breaks = "each line is delivered, queued or counted",
  },
  {
    fault = "sends a drop notice under a number that Core has seen",
    file = "protocol/log_queue.c",
    from = "log->last_dropped > log->last_sent ?",
    to = "true ?",
    breaks = "a sequence number is never reused",
  },
  {
    fault = "numbers a retried start's lines afresh",
    file = "worker/roster.c",
    from = "!last || last->run_id != run_id",
    to = "true",
    breaks = "a sequence number is never reused",
  },
}
