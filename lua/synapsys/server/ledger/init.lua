--- Everything that the local Core remembers: workers, their processes, runs and lines.
local Process = require("synapsys.server.ledger.process")
local Run = require("synapsys.server.ledger.run")
local beat = require("synapsys.server.ledger.beat")
local json = require("synapsys.json")
local logs = require("synapsys.server.ledger.logs")
local native = require("synapsys.native")

local MOST_RECORDS = 100000
-- Core's own status has no grace, and would flicker between beats.
local MISSED_BEATS, GRACE_SECONDS = 2.0, 2

---@class synapsys.server.Worker
---@field id integer
---@field name string
---@field framework string
---@field host string
---@field interval synapsys.server.Int64 seconds
---@field touched integer milliseconds since the epoch
---@field beats integer
---@field online boolean as of the last `check_workers`
---@field processes table<string, synapsys.server.Process>

---@class synapsys.server.Ledger
---@field workers synapsys.server.Worker[] by id
---@field processes synapsys.server.Process[] by id
---@field runs table<string, synapsys.server.Run> by id
---@field logs_read_at? number when lines were last asked for, on the monotonic clock
---@field private named table<string, synapsys.server.Worker>
---@field private store synapsys.server.LogStore
---@field private runs_kept integer
---@field private last_ms integer
---@field private last_ns integer
local Ledger = {}
Ledger.__index = Ledger

---@param limits { log_bytes: integer, runs_kept: integer }
---@return synapsys.server.Ledger
function Ledger.new(limits)
  return setmetatable({
    workers = {},
    processes = {},
    runs = {},
    named = {},
    store = logs.new_store(limits.log_bytes),
    runs_kept = limits.runs_kept,
    last_ms = 0,
    last_ns = 0,
  }, Ledger)
end

--- The time in nanoseconds, never the same twice. Kept in two parts, as LuaJIT cannot hold it.
---@private
---@param now integer
---@return string
function Ledger:next_run_id(now)
  if now > self.last_ms then
    self.last_ms, self.last_ns = now, math.floor(native.now() * 1e9 % 1e6)
  elseif self.last_ns < 999999 then
    self.last_ns = self.last_ns + 1
  else
    self.last_ms, self.last_ns = self.last_ms + 1, 0
  end
  return ("%d%06d"):format(self.last_ms, self.last_ns)
end

--- Opens a run, even while another is under way.
---@param process synapsys.server.Process
---@return string run_id
function Ledger:start(process)
  local now = native.wall_ms()
  local run = Run.new(self:next_run_id(now), process, now)
  self.runs[run.id] = run
  process:start(run)
  if #process.runs > self.runs_kept then
    local oldest = process:forget_run()
    self.runs[oldest.id] = nil
    self.store:forget(oldest.log)
  end
  return run.id
end

--- Asks for the end of whatever is under way, and withdraws a start that is not yet delivered.
---@param process synapsys.server.Process
function Ledger:stop(process)
  process:stop()
end

---@private
---@param heartbeat synapsys.server.Beat
---@return boolean
function Ledger:has_room(heartbeat)
  local worker = self.named[heartbeat.workerName]
  local records = #self.workers + #self.processes + (worker and 0 or 1)
  for _, report in ipairs(heartbeat.processes) do
    records = records + (worker and worker.processes[report.name] and 0 or 1)
  end
  return records <= MOST_RECORDS
end

---@param worker synapsys.server.Worker
local function see_off(worker)
  for _, process in pairs(worker.processes) do
    if process.runs[1] then
      process.runs[#process.runs]:worker_left()
    end
  end
end

--- A worker's tokens only ever rise, until it restarts.
---@param worker synapsys.server.Worker
---@param heartbeat synapsys.server.Beat
---@return boolean
local function has_restarted(worker, heartbeat)
  for _, report in ipairs(heartbeat.processes) do
    local process = worker.processes[report.name]
    if process and beat.magnitude(report.ackToken) < beat.magnitude(process.ack) then
      return true
    end
  end
  return false
end

---@private
---@param heartbeat synapsys.server.Beat
---@return synapsys.server.Worker
function Ledger:touch_worker(heartbeat)
  local name = heartbeat.workerName
  local worker = self.named[name]
    or { id = #self.workers + 1, name = name, beats = 0, processes = {} }
  if has_restarted(worker, heartbeat) then
    see_off(worker)
  end
  self.named[name], self.workers[worker.id] = worker, worker
  worker.framework, worker.host = heartbeat.framework, heartbeat.host or "127.0.0.1"
  worker.interval, worker.touched = heartbeat.heartbeatInterval, native.wall_ms()
  worker.beats, worker.online = worker.beats + 1, true
  return worker
end

--- Marks as offline the workers that have fallen silent. Call it before reading any status.
function Ledger:check_workers()
  local now = native.wall_ms()
  for _, worker in ipairs(self.workers) do
    local patience = beat.magnitude(worker.interval) * MISSED_BEATS + GRACE_SECONDS
    if worker.online and now - worker.touched > patience * 1000 then
      worker.online = false
      see_off(worker)
    end
  end
end

--- A process that is new to this Core. It may be in a run that an earlier Core started.
---@private
---@param worker synapsys.server.Worker
---@param report synapsys.server.Report
function Ledger:add_process(worker, report)
  local process = Process.new(#self.processes + 1, report.name, worker)
  worker.processes[report.name], self.processes[process.id] = process, process
  local id = report.runId and beat.digits(report.runId)
  local busy = report.currentState == "running" or report.currentState == "stopping"
  if busy and id and id:find("^%d+$") and not self.runs[id] then
    -- Core's run ids are times in nanoseconds.
    local began = math.min(#id == 19 and tonumber(id:sub(1, 13)) or math.huge, worker.touched)
    local run = Run.new(id, process, began)
    run.reported, run.began, run.adopted, self.runs[id] = "running", began, true, run
    -- The earlier Core's tokens are not known, but each was at least 1.
    run.stop_token = report.currentState == "stopping" and 1 or nil
    process:add_run(run, 1)
  end
end

---@private
---@param worker synapsys.server.Worker
---@param lines synapsys.server.Line[]
function Ledger:file_lines(worker, lines)
  for _, line in ipairs(lines) do
    local run = self.runs[beat.digits(line.runId)]
    local is_own = run and run.process == worker.processes[line.processName]
    if is_own and self.store:add(run.log, line) then
      run:read_line(line)
    end
  end
end

--- Takes in a beat, and returns the `processes` of its reply.
---@param heartbeat synapsys.server.Beat
---@return table[]? replies
---@return string? problem
function Ledger:heartbeat(heartbeat)
  if not self:has_room(heartbeat) then
    return nil, ("the local Core holds at most %d workers and processes"):format(MOST_RECORDS)
  end
  local worker, replies = self:touch_worker(heartbeat), json.array()
  for _, report in ipairs(heartbeat.processes) do
    if not worker.processes[report.name] then
      self:add_process(worker, report)
    end
  end
  self:file_lines(worker, heartbeat.logs)
  for index, report in ipairs(heartbeat.processes) do
    local process = worker.processes[report.name]
    process:observe(report, worker.touched)
    process.touched, process.beat = worker.touched, worker.beats
    replies[index] = process:reply()
  end
  return replies
end

--- The process of that name. The worker's name is needed only if several have one.
---@param name string
---@param worker_name? string
---@return synapsys.server.Process?
---@return string? problem
function Ledger:find(name, worker_name)
  local found
  for _, worker in ipairs(worker_name and { self.named[worker_name] } or self.workers) do
    if found and worker.processes[name] then
      return nil, ("several workers have a process named %q: name the worker too"):format(name)
    end
    found = found or worker.processes[name]
  end
  return found, not found and ("no worker has reported a process named %q"):format(name) or nil
end

return Ledger
