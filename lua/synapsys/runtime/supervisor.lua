--- A started worker's Lua side: turns the engine's events into runs, and sees the shutdown out.
local Run = require("synapsys.runtime.run")
local Waits = require("synapsys.runtime.pending")
local capture = require("synapsys.runtime.capture")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")

---@class synapsys.Process
---@field index integer
---@field name string
---@field type "endless"|"progressive"
---@field body synapsys.Body
---@field on_stop? fun(ctx: synapsys.Context)

---@class synapsys.Supervisor
---@field engine any
---@field host synapsys.Host
---@field log synapsys.Log
---@field processes synapsys.Process[]
---@field waits synapsys.Waits
---@field returns? synapsys.Returns
---@field runs table<integer, synapsys.Run> those in flight, by process
---@field in_flight integer
---@field deadline? number set once the shutdown has begun
---@field beats_over boolean
---@field closed boolean
---@field stragglers? string[] the processes that outlasted the shutdown
---@field dispatching boolean
---@field captures boolean
local Supervisor = {}
Supervisor.__index = Supervisor

-- The native thread reports the deadline. This much later Lua stops waiting for it to.
local THREAD_GRACE = 0.03

local MOST_NAMES_SHOWN = 20

---@param engine any
---@param host synapsys.Host
---@param log synapsys.Log
---@param processes synapsys.Process[]
---@param captures boolean
---@return synapsys.Supervisor
function Supervisor.new(engine, host, log, processes, captures)
  return setmetatable({
    engine = engine,
    host = host,
    log = log,
    processes = processes,
    captures = captures,
    waits = Waits.new(engine),
    runs = {},
    in_flight = 0,
    beats_over = false,
    closed = false,
    dispatching = false,
  }, Supervisor)
end

function Supervisor:hold_capture()
  if self.captures then
    capture.hold(self, self.host.sites or capture.standard_sites())
  end
end

---@param self synapsys.Supervisor
---@param index integer
---@return synapsys.Run
local function new_run(self, index)
  local _, id = self.engine:state(index)
  local run = Run.new(self, self.processes[index], id, native.run(self.engine, index))
  self.runs[index] = run
  return run
end

---@param index integer
function Supervisor:on_start(index)
  local made, run = pcall(new_run, self, index)
  if not made then
    self.engine:refuse(index)
    local name = self.processes[index].name
    self.log:write("error", ("'%s' could not start: %s"):format(name, errors.describe(run)))
    return
  end
  self.in_flight = self.in_flight + 1
  local called, spawned, problem = pcall(self.host.spawn, self.host, run.body)
  if not (called and spawned) then
    run:finish_at_once(errors.describe(called and problem or spawned))
  end
end

---@param index integer
function Supervisor:on_stop(index)
  local run = self.runs[index]
  if run then
    run:interrupt()
    if self.returns then
      self.returns:on_change()
    end
  end
end

---@param level synapsys.Level
---@param message string
function Supervisor:on_note(level, message)
  self.log:write(level, message)
end

---@param id integer
function Supervisor:on_wait_over(id)
  self.waits:on_over(id)
end

---@param deadline number
function Supervisor:on_draining(deadline)
  self.deadline = deadline
  self.log:write("debug", "shutting down")
  self:advance_shutdown()
end

---@param deadline number
function Supervisor:on_finished(deadline)
  self.deadline, self.beats_over = deadline, true
  self:advance_shutdown()
end

local HANDLERS = {
  start = Supervisor.on_start,
  stop = Supervisor.on_stop,
  note = Supervisor.on_note,
  wait_over = Supervisor.on_wait_over,
  draining = Supervisor.on_draining,
  last_beat = function() end,
  finished = Supervisor.on_finished,
}

--- Handles one event. False if there was none.
---@return boolean
function Supervisor:dispatch()
  local kind, first, second = self.engine:next_event()
  if not kind then
    return false
  end
  local nested = self.dispatching
  self.dispatching = true
  local ok, problem = pcall(HANDLERS[kind], self, first, second)
  self.dispatching = nested
  if not ok then
    self.log:write("error", "internal error: " .. errors.describe(problem))
  end
  return true
end

---@param run synapsys.Run
function Supervisor:on_run_accepted(run)
  local name = run.process.name
  if self.captures and not run.captured then
    self.log:write(
      "warn",
      ("'%s' was started without a usable runId, so its output is not sent to Core"):format(name)
    )
  end
  self.log:write("debug", ("'%s' started as run %s"):format(name, run.id or "?"))
  if self.returns then
    self.returns:on_accepted(run)
  end
end

---@param run synapsys.Run
function Supervisor:on_run_finished(run)
  self.runs[run.process.index], self.in_flight = nil, self.in_flight - 1
  self.log:write("debug", ("'%s' ended"):format(run.process.name))
  if self.returns then
    self.returns:on_finished(run)
  end
  if self.deadline then
    self:advance_shutdown()
  end
end

--- Begins the shutdown, or brings its deadline forward.
---@param timeout number
function Supervisor:shut_down(timeout)
  self.deadline = math.min(self.deadline or math.huge, self.host.now() + timeout)
  self.engine:shut_down(self.deadline)
end

---@return number
function Supervisor:give_up_at()
  return self.deadline and self.deadline + THREAD_GRACE or math.huge
end

--- Closes the worker once the final beat, and the last reports to Cheetah, are over.
function Supervisor:advance_shutdown()
  local reported = not self.returns or self.returns:wind_up(self.in_flight == 0)
  if self.beats_over and reported then
    self:close()
  end
end

--- Works until the worker has closed.
function Supervisor:drive_to_close()
  while not self.closed and not self.engine:problem() do
    self.host:drive(self)
    if self.host.now() >= self:give_up_at() then
      self:close()
    end
  end
end

--- What `shutdown` returns once the worker has closed.
---@return true? ok
---@return string? message
---@return string[]? names
function Supervisor:outcome()
  local names = self.stragglers
  if not names then
    return true
  end
  local shown = table.concat(names, "', '", 1, math.min(#names, MOST_NAMES_SHOWN))
  local more = #names > MOST_NAMES_SHOWN and (" and %d more"):format(#names - MOST_NAMES_SHOWN)
  local message = "[Synapsys] still running at the end of the shutdown: '%s'%s"
  return nil, message:format(shown, more or ""), names
end

--- Releases the thread, the descriptors and the capture. Bodies still in flight are left alive.
function Supervisor:close()
  if self.closed then
    return
  end
  self.closed = true
  capture.release(self)
  if self.host.on_close then
    self.host:on_close()
  end
  if self.returns and self.deadline then
    self.returns:wind_up(true)
  end
  self.waits:close()
  self.engine:close()
  while self:dispatch() do
  end
  for index, process in ipairs(self.processes) do
    if self.runs[index] then
      self.stragglers = self.stragglers or {}
      table.insert(self.stragglers, process.name)
    end
  end
  if self.stragglers then
    self.log:write("warn", select(2, self:outcome()):sub(#"[Synapsys] " + 1))
  end
end

return Supervisor
