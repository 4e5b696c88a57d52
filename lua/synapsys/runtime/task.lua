--- One thread of control in a run: its body, or something that was spawned. Schedulers resume
--- tasks, and a task's own code waits through the methods in the second half.
local Scope = require("synapsys.runtime.scope")
local coroutines = require("synapsys.runtime.coroutines")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local tasks = require("synapsys.runtime.current").tasks

local yieldable = native.yieldable
local resume, status, yield = coroutine.resume, coroutine.status, coroutine.yield
local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

--- `parked` lasts until `deadline` or a wake; `foreign` leaves the yielded values in `yielded`.
---@alias synapsys.TaskState "ready"|"parked"|"foreign"|"done"

--- A function, its arguments, and in `n` how many there are of both.
---@alias synapsys.Call { [integer]: any, n: integer }

---@class synapsys.Task
---@field run synapsys.Run
---@field handle any the native run
---@field output any the same while output is captured, or false
---@field root synapsys.Scope
---@field scope synapsys.Scope the innermost
---@field call synapsys.Call|function|false until it begins
---@field conclude fun(task: synapsys.Task, ok: boolean, ...: any) gets what came of the call
---@field thread thread|false the outermost
---@field told? synapsys.Cancellation the last that its code has been told of
---@field depth integer how many scopes are open inside its root
---@field raised? synapsys.Failure
---@field deadline number
---@field parked boolean
---@field waiting boolean suspended other than by a bare `coroutine.yield()`
---@field yielded? table
---@field next synapsys.Task|false its neighbours among the ready tasks
---@field previous synapsys.Task|false
---@field rank integer|false its place among the deadlines
---@field strand? synapsys.Strand
---@field logger_thread? thread|false
---@field spawned synapsys.Spawned|false what its spawner holds
local Task = {}
Task.__index = Task

-- Only our own yields and resumes carry these.
local PARK, GIVE_WAY = {}, {}
local JOB, DONE, REJECT = coroutines.JOB, coroutines.DONE, coroutines.REJECT
local NEVER = math.huge

---@type table<any, synapsys.TaskState>
local STATES = { [PARK] = "parked", [GIVE_WAY] = "ready", [DONE] = "done" }
Task.STATES = STATES

-- Each scope is a nested resume. Lua allows about 200 C calls, and LuaJIT would crash instead.
local DEEPEST = 50

---@param run synapsys.Run
---@param call synapsys.Call|function
---@param conclude fun(task: synapsys.Task, ok: boolean, ...: any)
---@return synapsys.Task
function Task.new(run, call, conclude)
  local task = setmetatable({
    run = run,
    handle = run.handle,
    output = run.captured and run.handle,
    call = call,
    conclude = conclude,
    depth = 0,
    deadline = 0,
    parked = false,
    waiting = true,
    -- Present from the start, so that setting them needs no memory. Sixteen fill the table.
    spawned = false,
    root = false,
    scope = false,
    thread = false,
    next = false,
    previous = false,
    rank = false,
  }, Task)
  local root = Scope.new(task, false)
  task.root, task.scope = root, root
  return task
end

--- The cancellation that the task's code should act on now. Asking counts as having noticed it.
---@param task synapsys.Task
---@return synapsys.Cancellation|false
local function in_force(task)
  local scope = task.scope
  if scope.shields > 0 then
    return false
  elseif scope.deadline < NEVER then
    scope:expire(task.run.scheduler.now())
  end
  local cancellation = scope.cancellation
  if cancellation then
    cancellation.seen, task.told = true, cancellation
  end
  return cancellation
end

-- From outside the coroutine.

function Task:wake()
  self.run.scheduler:wake(self)
end

--- What became of the task, from the results of resuming its coroutine.
---@param ok boolean
---@return synapsys.TaskState
function Task:classify(ok, first, ...)
  local state = STATES[first]
  if state then
    self.parked = state == "parked"
    return state
  elseif ok and first == nil and (...) == nil then
    return "ready"
  elseif
    ok and status(self.thread --[[@as thread]]) == "suspended"
  then
    self.yielded, self.waiting = { n = select("#", ...) + 1, first, ... }, true
    return "foreign"
  end
  -- Lua ran out of memory between protected calls, or another library resumed it to its end.
  self.run:finish_at_once(errors.describe(first))
  return "done"
end

---@param task synapsys.Task
---@param fn function
---@return synapsys.TaskState
local function launch(task, fn, ...)
  local thread = coroutines.take(task)
  task.thread, task.call, task.waiting = thread, false, false
  return task:classify(resume(thread, JOB, task.conclude, task, fn, ...))
end

--- Runs the task until it next yields.
---@param stop_reason synapsys.StopReason|false|nil the run's, which its tree may not know yet
---@param ... any the answer to a foreign yield
---@return synapsys.TaskState
function Task:advance(stop_reason, ...)
  if stop_reason then
    self.run.body.root:cancel(stop_reason)
  end
  local call, thread = self.call, self.thread --[[@as thread]]
  if type(call) == "function" then
    return launch(self, call)
  elseif call then
    return launch(self, unpack(call, 1, call.n))
  end
  local cancellation = not self.waiting and in_force(self)
  if cancellation then
    return launch(self, error, coroutines.abandon(self, thread, cancellation), 0)
  end
  self.waiting = false
  return self:classify(resume(thread, ...))
end

--- Fails the innermost scope for a foreign yield that this host cannot answer.
---@return synapsys.TaskState
function Task:reject_yield()
  if self.scope ~= self.root then
    return self:advance(false, REJECT)
  end
  return launch(self, error, coroutines.abandon(self, self.thread --[[@as thread]]), 0)
end

-- From inside the coroutine.

---@param request table
function Task:suspend(request)
  self.waiting = true
  repeat
    yield(request)
  until not self.waiting -- other code that has got hold of the coroutine cannot end the wait
end

--- Opens a scope inside the innermost one. `nesting.leave` must follow.
---@param limit? number when it times out
---@return synapsys.Scope
function Task:open_scope(limit)
  local outer = self.scope
  if self.depth >= DEEPEST and not outer.closing then
    errors.misuse("timeouts, retries and maps cannot be nested more than %d deep", DEEPEST)
  end
  local scope = Scope.new(self, limit or false)
  scope:attach(outer)
  self.scope, self.depth = scope, self.depth + 1
  return scope
end

Task.enter = coroutines.enter

function Task:give_way()
  self:suspend(GIVE_WAY)
end

---@return boolean
function Task:can_wait()
  return tasks[yieldable()] == self
end

--- The cancellation that the task's code should act on now. Asking counts as having noticed it.
---@return synapsys.Cancellation|false
function Task:cancellation()
  local stop_reason = self.handle:stop_reason()
  if stop_reason then
    self.run.body.root:cancel(stop_reason)
  end
  return in_force(self)
end

--- Whether a stop of the run would not reach the task's code as things stand.
---@return boolean
function Task:is_shielded()
  local scope = self.scope ---@type synapsys.Scope|false
  local shielded = self.scope.shields > 0
  while scope and not shielded do
    shielded, scope = scope.sheltered or false, scope.parent
  end
  return shielded
end

--- For how many seconds it may block the VM without keeping anything else waiting.
---@return number
function Task:idle_time()
  local scope, scheduler = self.scope, self.run.scheduler
  local moment = scheduler:idle_until(self)
  if scope.shields == 0 then
    moment = scope.cancellation and 0 or math.min(moment, scope.deadline)
  end
  return moment > 0 and math.max(moment - scheduler.now(), 0) or 0
end

function Task:raise_cancellation()
  error(self:cancellation(), 0)
end

---@param task synapsys.Task
local function give_way_if_due(task)
  if task.handle:slice_is_spent() and task:can_wait() then
    task:suspend(GIVE_WAY)
  end
end

--- Gives way if the time slice is spent, and raises any cancellation.
function Task:checkpoint()
  if self.handle:needs_attention() then
    give_way_if_due(self)
    local cancellation = self:cancellation()
    if cancellation then
      error(cancellation, 0)
    end
  end
end

--- Sleeps until the deadline or a wake, whatever is cancelled.
---@param deadline number
function Task:park(deadline)
  self.deadline = deadline
  self:suspend(PARK)
end

---@param task synapsys.Task
---@return boolean
local function may_not_wait(task)
  local told, cancellation = task.told, in_force(task)
  if cancellation and cancellation == told then
    give_way_if_due(task) -- it may be catching its cancellation in a loop
  end
  return cancellation ~= false
end

--- Waits for that long, or until `wait.over`. False if a cancellation came first.
---@param seconds number
---@param wait? { over: any }
---@return boolean
function Task:pass(seconds, wait)
  local scope = self.scope
  if (scope.cancellation or scope.deadline < NEVER) and may_not_wait(self) then
    return false
  elseif seconds == 0 then
    self:suspend(GIVE_WAY)
    return not ((scope.cancellation or scope.deadline < NEVER) and in_force(self))
  end
  local now = self.run.scheduler.now
  local deadline = seconds < NEVER and now() + seconds or NEVER
  repeat
    self:park(scope.shields == 0 and scope.deadline < deadline and scope.deadline or deadline)
    if wait and wait.over then
      return true
    elseif in_force(self) then
      return false
    end
  until deadline < NEVER and now() >= deadline
  return true
end

--- The same for something that the native side is doing, which this leaves alone.
---@param wait synapsys.Wait
---@param seconds? number
---@return boolean
function Task:await(wait, seconds)
  function wait.on_over()
    self:wake()
  end
  return wait.over or self:pass(seconds or NEVER, wait)
end

---@param scope synapsys.Scope
---@param ok boolean
local function lower_shield(scope, ok, ...)
  if not scope.closing then
    scope:unshield()
  end
  scope.task.run.on_shield(-1)
  return errors.rethrow(ok, ...)
end

--- Calls the function with the cancellations of every open scope held off.
---@param fn function
---@param ... any
---@return any ...
function Task:shield(fn, ...)
  local scope = self.scope
  scope.shields = scope.shields + 1
  self.run.on_shield(1)
  return lower_shield(scope, xpcall(fn, coroutines.on_error, ...))
end

return Task
