--- One execution of a process: its body, its cleanup and its outcome.
local Context = require("synapsys.context")
local Task = require("synapsys.runtime.task")
local errors = require("synapsys.base.errors")

---@class synapsys.Failure
---@field value any what was raised or returned
---@field trace string

---@class synapsys.Run
---@field supervisor synapsys.Supervisor
---@field process synapsys.Process
---@field handle any the native run
---@field captured boolean
---@field id? string
---@field context synapsys.Context
---@field deferred function[]
---@field accepted boolean
---@field finished boolean
---@field stop_reason synapsys.StopReason|false kept once the run has finished
---@field failure? synapsys.Failure the first
---@field result any
---@field reply? synapsys.cheetah.Reply
---@field body synapsys.Task
---@field hook? synapsys.Task
---@field hook_started? boolean
---@field hook_runs_on? synapsys.Task
---@field active integer tasks that have begun and not ended
---@field cancellation? table
---@field last_raised? synapsys.Failure
---@field on_error fun(value: any): any
local Run = {}
Run.__index = Run

--- Tells both the application and the run's own log.
---@param level synapsys.Level
---@param what string
---@param detail string
function Run:report(level, what, detail)
  local log = self.supervisor.log
  local message = log:without_token(("'%s' %s: %s"):format(self.process.name, what, detail))
  self.handle:flush()
  self.handle:log(true, message)
  log:write(level, message)
end

---@param failure synapsys.Failure
function Run:fail(failure)
  self.failure = self.failure or failure
  self:report("error", "failed", failure.trace)
end

---@param value any
---@return boolean
function Run:is_own_cancellation(value)
  return self.cancellation ~= nil and rawequal(value, self.cancellation)
end

function Run:raise_cancellation()
  self.cancellation = self.cancellation or errors.cancellation(self.handle:stop_reason())
  error(self.cancellation, 0)
end

--- What `xpcall(fn, run.on_error)` has just caught.
---@param value any
---@return synapsys.Failure
function Run:caught(value)
  local raised = self.last_raised
  self.last_raised = nil
  -- Lua skips the handler when memory or the C stack runs out.
  return raised and rawequal(raised.value, value) and raised
    or { value = value, trace = errors.describe(value) }
end

function Run:run_deferred()
  local deferred = self.deferred
  while #deferred > 0 do
    local ok, value = xpcall(table.remove(deferred), self.on_error)
    if not ok and not self:is_own_cancellation(value) then
      self:fail(self:caught(value))
    end
  end
end

---@param task synapsys.Task
function Run:run_hook(task)
  self.hook_started, self.hook_runs_on = true, task
  local ok, value = xpcall(self.process.on_stop, self.on_error, self.context)
  self.hook_runs_on = nil
  if not ok then
    self:report("error", "on_stop failed", self:caught(value).trace)
  end
end

function Run:finish()
  if self.finished then
    return
  end
  self.finished = true
  self.stop_reason = self.handle:stop_reason()
  self.handle:finish(self.failure ~= nil)
  self.supervisor:on_run_finished(self)
end

--- For a run whose tasks cannot begin, or cannot go on.
---@param reason string
function Run:finish_at_once(reason)
  if not self.finished then
    self.failure = self.failure or { value = reason, trace = reason }
    pcall(self.report, self, "error", self.accepted and "failed" or "could not start", reason)
    self:finish()
  end
end

--- The last task out runs what is still deferred, and ends the run.
function Run:leave()
  if self.active == 1 then
    self:run_deferred()
  end
  self.active = self.active - 1
  if self.active <= 0 then -- below, if memory ran out before the body had begun
    self:finish()
  end
end

--- What follows the body or the hook, however it ended.
---@param task synapsys.Task
---@param trace? string why the task's last coroutine had to be abandoned
local function wind_up(task, trace)
  local run = task.run
  task.shields = 1
  if trace and run.hook_runs_on == task then
    run.hook_runs_on = nil
    run:report("error", "on_stop failed", trace)
  elseif trace then
    run:fail({ value = trace:match("[^\n]*"), trace = trace })
  end
  if task == run.body then
    run:run_deferred()
    -- An endless process's hook also ends up here, if the body saw the stop first.
    if run.process.on_stop and not run.hook_started and run.handle:stop_reason() then
      run:run_hook(task)
    end
  end
  run:leave()
end

---@param task synapsys.Task
local function body_main(task)
  local run = task.run
  if run.finished then
    return
  end
  run.accepted, run.active = true, 1
  run.handle:accept()
  run.supervisor:on_run_accepted(run)
  local ok, first, second = xpcall(run.process.body, run.on_error, run.context)
  if not ok then
    if not run:is_own_cancellation(first) then
      run:fail(run:caught(first))
    end
  elseif not errors.is_returned_failure(first, second) then
    run.result = first
  elseif not run.handle:stop_reason() then
    run:fail({ value = second, trace = errors.describe(second) })
  elseif not run:is_own_cancellation(second) then
    -- A listener that on_stop has closed returns just this.
    run:report("info", "returned after the stop", errors.describe(second))
  end
  wind_up(task)
end

---@param task synapsys.Task
local function hook_main(task)
  local run = task.run
  if run.accepted and not run.finished and not run.hook_started then
    run.active, task.shields = run.active + 1, 1
    run:run_hook(task)
    wind_up(task)
  end
end

---@param supervisor synapsys.Supervisor
---@param process synapsys.Process
---@param id? string
---@param handle any
---@param captured boolean
---@return synapsys.Run
function Run.new(supervisor, process, id, handle, captured)
  local run = setmetatable({
    supervisor = supervisor,
    process = process,
    id = id,
    handle = handle,
    captured = captured,
    deferred = {},
    accepted = false,
    finished = false,
    stop_reason = false,
    active = 0,
  }, Run)
  -- An error that `shield` raises again keeps the stack from where it began.
  function run.on_error(value)
    local rethrown = run.last_raised and rawequal(run.last_raised.value, value)
    if not rethrown and not run:is_own_cancellation(value) then
      run.last_raised = { value = value, trace = errors.trace(value) }
    end
    return value
  end
  run.context = Context.new(run)
  run.body = Task.new(run, body_main, wind_up)
  return run
end

---@param run synapsys.Run
local function spawn_hook(run)
  run.hook = Task.new(run, hook_main, wind_up)
  run.supervisor.host:spawn(run.hook)
end

--- Passes on a stop. If the hook cannot be spawned, it runs after the body instead.
function Run:interrupt()
  if self.process.on_stop and self.process.type == "endless" and not self.hook then
    pcall(spawn_hook, self)
  end
  self.supervisor.host:wake(self.body)
end

return Run
