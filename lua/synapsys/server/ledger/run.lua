--- One run, and the one place that decides what became of it. There are three witnesses, who may
--- speak in any order: the worker's heartbeats, the SDK's own lines in the log, and Cheetah.
local beat = require("synapsys.server.ledger.beat")
local logs = require("synapsys.server.ledger.logs")
local native = require("synapsys.native")
local progress = require("synapsys.server.ledger.progress")

-- How far from the SDK's report of a failure its traceback is looked for, in lines.
local TRACE_REACH = 200

---@alias synapsys.server.RunState
---| "starting" # not yet acknowledged
---| "running"
---| "stopping"
---| "unknown" # under way when its worker was last heard
---| "finished"
---| "stopped"
---| "interrupted" # the worker shut down under it
---| "failed"
---| "skipped" # acknowledged without running
---| "lost" # the worker restarted under it

---@class synapsys.server.Status
---@field state synapsys.server.RunState
---@field reason? string a sentence, where the state alone would leave a question
---@field elapsed? integer milliseconds
---@field settled boolean it has ended, and no more of its output is on the way

---@class synapsys.server.Run
---@field id string digits
---@field process synapsys.server.Process
---@field log synapsys.server.Log
---@field token integer
---@field asked integer milliseconds since the epoch
---@field reported synapsys.server.RunState going by heartbeats alone
---@field began? integer when it was last delivered to a worker that was free to take it
---@field ended? integer
---@field stop_token? integer of the first stop that came after it
---@field adopted? boolean an earlier Core started it
---@field progress? synapsys.server.Progress
---@field outcome? synapsys.server.Outcome
---@field undelivered integer lines that the worker says it dropped
---@field notices integer the lines in which it says so
---@field private last_beat? integer the number of the worker's last beat with news of it
---@field private cut_short? string why, if the worker ended it: "stop" or "shutdown"
---@field private failure_line? integer the sequence of the SDK's report of its failure
local Run = {}
Run.__index = Run

local UNDER_WAY = { starting = true, running = true, stopping = true }

local REASONS = {
  starting = "Waiting for the worker to take this run.",
  queued = "The worker is offline. It will take this run if it comes back.",
  unknown = "The worker went offline during this run, which may have ended with it.",
  interrupted = "The worker shut down before this run had finished.",
  withdrawn = "This run never began: it was stopped before the worker took it.",
  skipped = "This run never began: the process was already running, or a later start replaced it.",
  lost = "The worker restarted during this run. Nothing resumes by itself.",
  adopted = "This run began before this Core did, so its earlier output is missing.",
  unsendable = "There is no result, as what the job returned cannot be sent: %s",
}

---@param id string
---@param process synapsys.server.Process
---@param asked integer
---@return synapsys.server.Run
function Run.new(id, process, asked)
  local run = { id = id, process = process, asked = asked, log = logs.new_log() }
  run.reported, run.undelivered, run.notices = "starting", 0, 0
  return setmetatable(run, Run)
end

---@private
---@param report synapsys.server.Report
---@return synapsys.server.RunState
function Run:state_after(report)
  local ack = beat.magnitude(report.ackToken)
  local named = report.runId and beat.digits(report.runId)
  local current = named == self.id or not named
  if self.reported == "starting" then
    if ack < self.token then
      return "starting"
    elseif named ~= self.id and not (self.began and current) and not self.log.order[1] then
      return "skipped"
    end
  elseif ack < self.token then
    return "lost"
  end
  if current and report.currentState ~= "idle" then
    return report.currentState
  end
  return self.stop_token and ack >= self.stop_token and "stopped" or "finished"
end

--- Takes in a report of its process, until it has ended.
---@param report synapsys.server.Report
---@param now integer
function Run:observe(report, now)
  self.reported, self.last_beat = self:state_after(report), self.process.worker.beats
  if not UNDER_WAY[self.reported] then
    self.ended = now
  elseif self.reported == "stopping" and not self.stop_token then
    self.cut_short = self.cut_short or "shutdown"
  end
end

--- Takes in what the SDK itself has to say in a line that has just been filed.
---@param line synapsys.server.Line
function Run:read_line(line)
  self.last_beat = self.process.worker.beats
  local text = line.message
  local notice = text:match("^%[Synapsys%] (.*)")
  local dropped = notice and tonumber(notice:match("^dropped (%d+) log line") or "")
  if dropped then
    self.undelivered, self.notices = self.undelivered + dropped, self.notices + 1
  elseif notice and notice:find("^progress: ") then
    self.progress = progress.from_line(notice:sub(#"progress: " + 1))
  elseif notice then
    self.cut_short = notice:match("^the run was cut short by a (%a+)") or self.cut_short
  elseif not self.failure_line and line.source == "stderr" then
    local opening = "'" .. self.process.name .. "' failed: "
    self.failure_line = text:sub(1, #opening) == opening and line.sequence or nil
  end
end

--- Its worker has gone. An endless run that ended unasked in the very last beat went with it.
function Run:worker_left()
  local in_last_beat = self.last_beat == self.process.worker.beats
  if self.reported == "finished" and self.process.type == "endless" and in_last_beat then
    self.cut_short = self.cut_short or "shutdown"
  end
end

--- How it ended. Its own outcome knows best, as heartbeats miss what happens between two of them.
---@private
---@return synapsys.server.RunState
function Run:ending()
  local outcome = self.outcome
  if self.reported == "failed" or (outcome and outcome.kind == "failure") then
    return "failed"
  elseif outcome and outcome.kind ~= "stop" then
    return "finished"
  end
  local cause = outcome and outcome.cause or self.cut_short
  return (cause == "shutdown" and "interrupted") or (cause and "stopped") or self.reported
end

---@return synapsys.server.Status
function Run:status()
  local process, outcome = self.process, self.outcome
  local online, state, until_ms = process:is_online(), self.reported, self.ended
  if self.ended or (outcome and not online) then
    state = self:ending()
  elseif state ~= "starting" and not online then
    state = "unknown"
  elseif state == "running" and self.stop_token and process.desired == "stopping" then
    state = "stopping"
  end

  local reason = REASONS[state] or (self.adopted and REASONS.adopted or nil)
  if state == "starting" and not online then
    reason = REASONS.queued
  elseif state == "skipped" and self.stop_token == self.token + 1 then
    reason = REASONS.withdrawn
  elseif state == "finished" and outcome and outcome.kind == "unsendable" then
    reason = REASONS.unsendable:format(outcome.text)
  end

  until_ms = until_ms or (online and native.wall_ms() or process.touched)
  local timed = self.began and state ~= "starting" and state ~= "skipped" and state ~= "lost"
  return {
    state = state,
    reason = reason,
    elapsed = timed and math.max(0, until_ms - self.began) or nil,
    -- A backlog follows the report of the end, so it takes one more beat without any of it.
    settled = not online or (self.ended ~= nil and process.worker.beats > self.last_beat),
  }
end

--- How far it got. A worker skips the progress that its outcome overtakes, which leaves a gap in
--- `seq`: a run that succeeded is then simply done, and any other got at least this far.
---@return synapsys.server.Progress?
---@return boolean at_least
function Run:how_far()
  local last, outcome = self.progress, self.outcome
  if not (last and outcome and outcome.seq > last.seq + 1) then
    return last, false
  elseif outcome.kind == "failure" or outcome.kind == "stop" then
    return last, true
  end
  return progress.new(nil, nil, "100"), false
end

--- The lines of the traceback that begins at an index, and the index after them.
---@param lines table[]
---@param first integer
---@return string[] frames
---@return integer next
local function frames_from(lines, first)
  local frames = { lines[first].message }
  while lines[first + #frames] and lines[first + #frames].message:find("^%s") do
    frames[#frames + 1] = lines[first + #frames].message
  end
  return frames, first + #frames
end

--- Why it failed, as far as anyone has said. The traceback follows the SDK's report in the log,
--- or comes just before it, under a line with the error, if a child process wrote it.
---@return { code: string?, text: string?, traceback: string? }
function Run:failure()
  local outcome = self.outcome and self.outcome.kind == "failure" and self.outcome or {}
  local failure, log = { code = outcome.code, text = outcome.text }, self.log
  if not self.failure_line or log.dropped > 0 and self.failure_line < (log.order[1] or 0) then
    return failure
  end
  local position = log:position_after(self.failure_line - 1)
  local first = math.max(1, position - TRACE_REACH)
  local lines, at = log:read(first, 2 * TRACE_REACH), position - first + 1
  failure.text = failure.text or (lines[at] and lines[at].message:match("' failed: (.*)"))
  for index, line in ipairs(lines) do
    if index > at and line.source ~= "stderr" then
      break
    elseif line.message == "stack traceback:" then
      local frames, after = frames_from(lines, index)
      if after >= at then
        local childs_error = index < at and lines[index - 1]
        failure.traceback = (childs_error and childs_error.message .. "\n" or "")
          .. table.concat(frames, "\n")
        break
      end
    end
  end
  return failure
end

return Run
