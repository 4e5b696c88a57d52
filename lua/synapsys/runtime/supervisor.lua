--- A started worker's Lua side: turns the engine's events into runs, and sees the shutdown out.
local Pending = require("synapsys.runtime.pending")
local Run = require("synapsys.runtime.run")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")

---@class synapsys.Process
---@field index integer
---@field name string
---@field type "endless"|"progressive"
---@field body synapsys.Body
---@field on_stop? fun(ctx: synapsys.Context)
---@field timeout? number
---@field grace number

--- What decides when tasks run. There are two, in host/.
---@class synapsys.Scheduler
---@field now fun(): number
---@field spawn fun(self, task: synapsys.Task, spawner: synapsys.Task?): boolean?, string?
---@field wake fun(self, task: synapsys.Task) ends a park, and does nothing at other times
---@field drive fun(self, supervisor: synapsys.Supervisor): boolean false if this code cannot wait
---@field idle_until fun(self, task: synapsys.Task): number until when the task may block the VM
---@field most_spare_threads number for each run

---@class synapsys.SupervisorParts
---@field engine any
---@field scheduler synapsys.Scheduler
---@field log synapsys.Log
---@field processes synapsys.Process[]
---@field settings table<string, any>
---@field new_context fun(run: synapsys.Run): synapsys.Context
---@field pending? synapsys.Pending by default the engine's
---@field client? synapsys.cheetah.Client
---@field on_last_beat? fun() Core has heard all it will, though bodies may remain
---@field on_closing? fun() the engine's descriptor is about to be closed

---@class synapsys.Supervisor: synapsys.SupervisorParts
---@field pending synapsys.Pending
---@field returns? synapsys.Returns
---@field runs table<integer, synapsys.Run> those in flight, by process
---@field in_flight integer
---@field deadline? number set once the shutdown has begun
---@field last_beat_over boolean
---@field beats_over boolean
---@field closed boolean
---@field stragglers? string[] the processes that outlasted the shutdown
---@field dispatching boolean
---@field package unhandled string|false the kind of event whose handler raised
---@field package subject any what that was about
---@field package new_run function
---@field package look_again fun()
local Supervisor = {}
Supervisor.__index = Supervisor

-- The native thread reports the deadline. This much later Lua stops waiting for it to.
local THREAD_GRACE = 0.03

local MOST_NAMES_SHOWN = 20
local NO_MEMORY = "not enough memory"

--- Closes the worker once the final beat, and the last reports to Cheetah, are over.
---@param self synapsys.Supervisor
local function advance_shutdown(self)
  local reported = not self.returns
  if self.returns and (self.in_flight == 0 or self.last_beat_over or self.beats_over) then
    reported = self.returns:wind_up(self.closed and 0 or self.deadline or 0, self.look_again)
  end
  if self.beats_over and reported then
    self:close()
  end
end

---@param self synapsys.Supervisor
---@param run synapsys.Run
local function on_accepted(self, run)
  local name = run.process.name
  if self.settings.capture_console and not run.captured then
    self.log:write(
      "warn",
      ("'%s' was started without a usable runId, so its output is not sent to Core"):format(name)
    )
  end
  self.log:write("info", ("'%s' started as run %s"):format(name, run.id or "?"))
  if self.returns then
    self.returns:on_accepted(run)
  end
end

---@param run synapsys.Run
---@return string
local function ending_of(run)
  if run.failure then
    return "ended in failure"
  end
  return run.stop_reason and "was ended by a " .. run.stop_reason or "finished"
end

---@param self synapsys.Supervisor
---@param run synapsys.Run
local function on_finished(self, run)
  run.finished, self.runs[run.process.index], self.in_flight = true, nil, self.in_flight - 1
  if run.began then
    local time = errors.span(self.scheduler.now() - run.began)
    self.log:write("info", ("'%s' %s after %s"):format(run.process.name, ending_of(run), time))
  end
  if self.returns then
    self.returns:on_finished(run)
  end
  if self.deadline then
    advance_shutdown(self)
  end
end

---@param parts synapsys.SupervisorParts becomes the supervisor
---@return synapsys.Supervisor
function Supervisor.new(parts)
  local self = setmetatable(parts, Supervisor) --[[@as synapsys.Supervisor]]
  self.pending, self.runs, self.in_flight = self.pending or Pending.new(self.engine), {}, 0
  self.last_beat_over, self.beats_over, self.closed, self.dispatching = false, false, false, false
  self.unhandled, self.subject = false, false
  function self.look_again()
    advance_shutdown(self)
  end
  ---@type synapsys.RunServices
  local services = {
    engine = self.engine,
    scheduler = self.scheduler,
    pending = self.pending,
    log = self.log,
    settings = self.settings,
    new_context = self.new_context,
    on_accepted = function(run)
      on_accepted(self, run)
    end,
    on_finished = function(run)
      on_finished(self, run)
    end,
  }
  self.new_run = Run.maker(services)
  self.returns = self.client and self.client:_serve(services, self.processes)
  services.returns = self.returns
  return self
end

--- By the name of the engine's event.
local handlers = {}

---@param self synapsys.Supervisor
---@param index integer
---@param problem any
local function refuse_start(self, index, problem)
  local run, name = self.runs[index], self.processes[index].name
  if run then
    return run:finish_at_once(errors.describe(problem))
  end
  self.engine:refuse(index)
  self.unhandled = false
  self.log:write("error", ("'%s' could not start: %s"):format(name, errors.describe(problem)))
end

---@param self synapsys.Supervisor
function handlers.start(self, index)
  local _, id = self.engine:state(index)
  local run = self.new_run(self.processes[index], id, native.run(self.engine, index))
  self.runs[index] = run
  self.in_flight = self.in_flight + 1
  local spawned, problem = self.scheduler:spawn(run.body)
  if not spawned then
    error(problem, 0)
  end
end

---@param self synapsys.Supervisor
function handlers.stop(self, index)
  local run = self.runs[index]
  if run then
    run:interrupt()
    if self.returns then
      self.returns:on_change()
    end
  end
end

---@param self synapsys.Supervisor
function handlers.note(self, level, message)
  self.log:write(level, message)
end

---@param self synapsys.Supervisor
function handlers.wait_over(self, id)
  self.pending:on_over(id)
end

---@param self synapsys.Supervisor
function handlers.draining(self, deadline)
  self.deadline = deadline
  self.log:write("debug", "shutting down")
  advance_shutdown(self)
end

---@param self synapsys.Supervisor
function handlers.last_beat(self)
  self.last_beat_over = true
  advance_shutdown(self)
  if self.on_last_beat then
    self.on_last_beat()
  end
end

---@param self synapsys.Supervisor
function handlers.finished(self, deadline)
  self.deadline, self.beats_over = deadline, true
  advance_shutdown(self)
end

--- After a handler has raised. If memory runs out here too, the next dispatch tries again.
---@param self synapsys.Supervisor
---@param problem any
local function recover(self, problem)
  local kind, subject = self.unhandled, self.subject
  if kind == "start" then
    refuse_start(self, subject, problem)
  elseif kind == "stop" and problem == NO_MEMORY then
    handlers.stop(self, subject) -- or its body would sleep for ever
  else
    self.unhandled = false
    self.log:write("error", "internal error: " .. errors.describe(problem))
  end
  self.unhandled = false
end

--- Handles one event. False if there was none.
---@return boolean
function Supervisor:dispatch()
  local nested = self.dispatching
  if self.unhandled and not nested then
    recover(self, NO_MEMORY)
  end
  local kind, first, second = self.engine:next_event()
  if not kind then
    return false
  end
  self.dispatching = true
  local ok, problem = pcall(handlers[kind], self, first, second)
  self.dispatching, self.unhandled, self.subject = nested, not ok and kind, first or false
  if not ok then
    recover(self, problem)
  end
  return true
end

--- Begins the shutdown, or brings its deadline forward.
---@param timeout number
function Supervisor:shut_down(timeout)
  self.deadline = math.min(self.deadline or math.huge, self.scheduler.now() + timeout)
  self.engine:shut_down(self.deadline)
end

---@return number
function Supervisor:give_up_at()
  return self.deadline and self.deadline + THREAD_GRACE or math.huge
end

--- Works until the worker has closed, if the calling code is able to wait.
function Supervisor:drive_to_close()
  while not self.closed and not self.engine:problem() and self.scheduler:drive(self) do
    if self.scheduler.now() >= self:give_up_at() then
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

--- Releases the thread and the descriptors. Bodies still in flight are left alive.
function Supervisor:close()
  if self.closed then
    return
  end
  self.closed = true
  if self.on_closing then
    self.on_closing()
  end
  if self.returns and self.deadline then
    self.returns:wind_up(0, self.look_again)
  end
  self.pending:close()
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
  self.log:write("info", ("worker '%s' has shut down"):format(self.settings.worker_name))
end

return Supervisor
