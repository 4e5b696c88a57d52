--- One coroutine of a run: the body, or an `on_stop` hook beside it.
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")

local rawequal = rawequal
local close, create, resume = coroutine.close, coroutine.create, coroutine.resume
local running, status, yield = coroutine.running, coroutine.status, coroutine.yield

--- `parked` lasts until `deadline` or a wake; `foreign` leaves the yielded values in `yielded`.
---@alias synapsys.TaskState "ready"|"parked"|"foreign"|"done"

---@class synapsys.Task
---@field run synapsys.Run
---@field handle any the native run
---@field output any the same while output is captured, or false
---@field shields integer
---@field deadline number
---@field parked boolean
---@field yielded? table
---@field thread? thread
---@field waiting boolean suspended other than by a bare `coroutine.yield()`
---@field next synapsys.Task|false its neighbours among the ready tasks
---@field previous synapsys.Task|false
---@field rank integer|false its place among the timers
---@field signal? any what a host's thread waits on while the task is parked
---@field private main fun(task: synapsys.Task)
---@field private carry_on fun(task: synapsys.Task, trace: string?)
local Task = {}
Task.__index = Task

-- Only our own yields carry these.
local PARK, GIVE_WAY, DONE = {}, {}, {}

---@param task synapsys.Task
---@param fn function
---@param argument any
local function enter(task, fn, argument)
  fn(task, argument)
  return DONE
end

---@param run synapsys.Run
---@param main fun(task: synapsys.Task)
---@param carry_on fun(task: synapsys.Task, trace: string?) runs if `main` has to be abandoned
---@return synapsys.Task
function Task.new(run, main, carry_on)
  return setmetatable({
    run = run,
    handle = run.handle,
    output = run.captured and run.handle,
    main = main,
    carry_on = carry_on,
    shields = 0,
    deadline = 0,
    parked = false,
    waiting = false,
    -- Present from the start, so that moving a task between queues needs no memory.
    next = false,
    previous = false,
    rank = false,
  }, Task)
end

-- From outside the coroutine: what schedulers call.

--- What became of the task, from the results of resuming its coroutine.
---@param ok boolean
---@return synapsys.TaskState
function Task:classify(ok, first, ...)
  if rawequal(first, PARK) then
    self.parked = true
    return "parked"
  elseif rawequal(first, GIVE_WAY) or (ok and first == nil and (...) == nil) then
    return "ready"
  elseif rawequal(first, DONE) then
    return "done"
  elseif ok and status(self.thread) == "suspended" then
    self.yielded, self.waiting = { n = select("#", ...) + 1, first, ... }, true
    return "foreign"
  end
  -- Lua ran out of memory between protected calls, or another library resumed it to its end.
  self.run:finish_at_once(errors.describe(first))
  return "done"
end

--- Starts a new coroutine. That is left this late because nginx ties a coroutine to the timer in
--- which it was made.
---@private
---@param fn function
---@param argument any
---@return synapsys.TaskState
function Task:launch(fn, argument)
  local thread = create(enter)
  self.thread, self.waiting = thread, false
  return self:classify(resume(thread, self, fn, argument))
end

--- Closes the coroutine instead of resuming it, and carries on in a new one.
---@private
---@param trace? string
---@return synapsys.TaskState
function Task:abandon(trace)
  if close and status(self.thread) == "suspended" then
    local closed, problem = close(self.thread)
    if not closed and not trace and not self.run:is_own_cancellation(problem) then
      trace = errors.describe(problem)
    end
  end
  self.output = self.run.captured and self.handle
  return self:launch(self.carry_on, trace)
end

--- Runs the task until it next yields.
---@param stopping any whether the run has been told to stop
---@param ... any the answer to a foreign yield
---@return synapsys.TaskState
function Task:advance(stopping, ...)
  local thread = self.thread
  if not thread then
    return self:launch(self.main)
  elseif stopping and not self.waiting and self.shields == 0 then
    return self:abandon()
  end
  self.waiting = false
  return self:classify(resume(thread, ...))
end

--- Fails the task for a foreign yield that this host cannot answer.
---@return synapsys.TaskState
function Task:reject_yield()
  local message = "[Synapsys] the body yielded values to a scheduler that is not running this "
    .. "worker; wait with ctx:sleep, ctx:poll or ctx:request, or attach the worker to that host"
  return self:abandon(errors.trace(message, self.thread))
end

-- From inside the coroutine: what the context calls.

---@private
---@param request table
function Task:suspend(request)
  self.waiting = true
  repeat
    yield(request)
  until not self.waiting -- other code that has got hold of the coroutine cannot end the wait
end

---@return boolean
function Task:can_wait()
  return running() == self.thread and native.can_yield()
end

---@return synapsys.StopReason|false
function Task:cancellation_reason()
  return self.shields == 0 and self.handle:stop_reason()
end

function Task:give_way_if_due()
  if self.handle:slice_is_spent() and self:can_wait() then
    self:suspend(GIVE_WAY)
  end
end

--- Waits until the deadline, which is 0 just to give way, or until `wait.over`.
--- False if a stop came first.
---@param deadline number
---@param wait? synapsys.Wait
---@return boolean
function Task:wait_until(deadline, wait)
  if self:cancellation_reason() then
    self:give_way_if_due() -- it may be catching its cancellation in a loop
    return false
  end
  self.deadline = deadline
  repeat
    self:suspend(PARK)
    if wait and wait.over then
      return true
    elseif self:cancellation_reason() then
      return false
    end
  until deadline == 0 or self.run.supervisor.host.now() >= deadline
  return true
end

return Task
