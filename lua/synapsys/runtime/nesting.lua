--- How scopes end: no task outlives its scope, cleanup runs last, and no error is lost.
local Spawned = require("synapsys.runtime.spawned")
local Task = require("synapsys.runtime.task")
local coroutines = require("synapsys.runtime.coroutines")
local errors = require("synapsys.base.errors")

local is_returned_failure = errors.is_returned_failure

local nesting = {}

local NEVER = math.huge
local NOTHING = { n = 0 }
local CANCELLED = { n = 2, nil, "cancelled" }

-- So that a scope that never ends neither hoards its tasks' errors nor keeps them quiet.
local MOST_UNHEARD = 1000

---@param run synapsys.Run
---@param failure synapsys.Failure
local function log_later_failure(run, failure)
  run:report("error", "also failed", failure.trace)
end

---@param scope synapsys.Scope
---@param failure synapsys.Failure
local function fail(scope, failure)
  local run = scope.task.run
  if scope.on_failure then
    scope.on_failure(run, failure)
  elseif scope.failure then
    log_later_failure(run, failure)
  else
    scope.failure = failure
  end
  scope:cancel("cancel")
end

---@param spawned synapsys.Spawned
---@param trace string
---@return string
local function with_origin(spawned, trace)
  return trace .. "\n\tin a task spawned at " .. spawned._origin
end

--- A task's `nil, err` is for whoever waits for it. If nobody has, it is the scope's.
---@param scope synapsys.Scope
---@param fails boolean or else it is only logged
local function hear_out(scope, fails)
  local unheard = scope.unheard --[[@as synapsys.Spawned[] ]]
  scope.unheard = nil
  for _, spawned in ipairs(unheard) do
    if not spawned._heard then
      local err = spawned._results[2]
      local trace = with_origin(spawned, errors.describe(err))
      if fails then
        fail(scope, { value = err, trace = trace })
      else
        scope.task.run:report("warn", "did not wait for a task that returned an error", trace)
      end
    end
  end
end

--- Notes that some of the scope's work was ended by this, if it is a cancellation of the scope or
--- of one around it. The latter counts for more, as it has to be raised.
---@param scope synapsys.Scope
---@param value any
---@return boolean
local function note_cut(scope, value)
  local is_cancellation = scope:is_cancelled_by(value)
  if is_cancellation and (not scope.cut_short or value ~= scope.own) then
    scope.cut_short = value
  end
  return is_cancellation
end

---@param scope synapsys.Scope
local function await_tasks(scope)
  local task = scope.task
  while scope.first do
    task:park(scope.cancellation and NEVER or scope.deadline)
    if scope.deadline < NEVER then
      scope:expire(task.run.scheduler.now())
    end
  end
end

local close

---@param scope synapsys.Scope
---@param fn function
local function clean_up(scope, fn)
  local task = scope.task
  local inner = task:open_scope()
  task.run.on_shield(1)
  close(inner, task:enter(fn))
  task.run.on_shield(-1)
  if inner.failure then
    fail(scope, inner.failure)
  end
end

--- Takes what came of the scope's function, waits for its tasks and runs its cleanup.
---@param scope synapsys.Scope
---@param ok boolean
function close(scope, ok, first, second)
  local task = scope.task
  while task.scope ~= scope do -- Lua ran out of stack or memory in our own code
    close(task.scope, false, task.scope.own or "the scope was left open")
  end
  if not ok then
    if scope.shields > 0 then -- its coroutine was abandoned inside them
      scope.shields = 1
      scope:unshield()
    end
    if not note_cut(scope, first) then
      fail(scope, coroutines.caught(task, first))
    end
  end
  while scope.first or scope.unheard or (scope.deferred and scope.deferred[1]) do
    local gave_up = not ok or is_returned_failure(first, second)
    scope.closing = true
    if scope.first then
      if gave_up then
        scope:cancel("cancel")
      end
      await_tasks(scope)
    elseif scope.unheard then
      hear_out(scope, not gave_up and not scope.cancellation)
    else
      scope.shields = 1
      clean_up(scope, table.remove(scope.deferred))
    end
  end
  scope:remove()
  if scope ~= task.root then
    task.scope, task.depth = scope.parent, task.depth - 1
  end
end

--- Logs a returned `nil, err` that the scope's failure takes the place of.
---@param scope synapsys.Scope
---@param ok boolean
local function log_displaced(scope, ok, first, second)
  local is_failure = ok
    and is_returned_failure(first, second)
    and not errors.is_cancellation(second)
  if is_failure and not rawequal(second, scope.failure.value) then
    scope.task.run:report("error", "also failed", errors.describe(second))
  end
end

--- Ends the innermost scope, given what `Task:enter` returned. Gives `true` and the results, or
--- `false` and the error to raise: the scope's failure, or the cancellation of one around it.
---@param scope synapsys.Scope
---@param ok boolean
---@param ... any
---@return boolean ok
---@return any ...
function nesting.leave(scope, ok, ...)
  close(scope, ok, ...)
  local failure, cut_short = scope.failure, scope.cut_short
  if failure then
    log_displaced(scope, ok, ...)
    return false, failure.value
  elseif cut_short and cut_short ~= scope.own then
    return false, cut_short
  elseif not scope.own then
    return ok, ...
  elseif scope:timed_out() then
    return true, nil, "timeout"
  elseif ok then
    return true, ...
  end
  return true
end

--- `leave`, for a scope that holds a whole body. There, as in a run, a returned `nil, err` is the
--- first failure, and stands whatever becomes of the tasks and the cleanup.
---@param scope synapsys.Scope
---@param ok boolean
---@param ... any
---@return boolean ok
---@return any ...
function nesting.leave_body(scope, ok, ...)
  local first, second = ...
  local returned = ok and is_returned_failure(first, second) and not scope:is_cancelled_by(second)
  if scope.failure or not returned then
    return nesting.leave(scope, ok, ...)
  end
  scope.on_failure = log_later_failure
  close(scope, ok, first, second)
  scope.cut_short = nil
  return ok, ...
end

--- Returns or raises what `leave` gave.
---@param scope synapsys.Scope
---@param ok boolean
---@param ... any
---@return any ...
function nesting.deliver(scope, ok, ...)
  if ok then
    return ...
  end
  local failure = scope.failure
  if failure then
    failure.trace, failure.depth = failure.trace .. errors.callers(), scope.task.depth
    scope.task.raised = failure
  end
  error((...), 0)
end

---@param scope synapsys.Scope
---@param spawned synapsys.Spawned
local function note_unheard(scope, spawned)
  scope.unheard = scope.unheard or {}
  table.insert(scope.unheard, spawned)
  if #scope.unheard == MOST_UNHEARD then
    hear_out(scope, false)
  end
end

---@param task synapsys.Task
---@param ok boolean
local function conclude_task(task, ok, ...)
  local root, first, second = task.root, ...
  local spawned = task.spawned --[[@as synapsys.Spawned]]
  local scope = root.parent --[[@as synapsys.Scope]]
  local was_cancelled = root.own
  close(root, ok, first, second)
  local failure = root.failure
  if failure then
    log_displaced(root, ok, first, second)
    spawned._results = { n = 2, nil, failure.value }
    failure.trace = with_origin(spawned, failure.trace)
    fail(scope, failure)
  elseif not ok or (root.cut_short and (was_cancelled or root.cut_short ~= root.own)) then
    spawned._results = CANCELLED
  else
    local count = select("#", ...)
    spawned._results, spawned._completed = count == 0 and NOTHING or { n = count, ... }, true
    if second ~= nil and not (first or was_cancelled or errors.is_cancellation(second)) then
      note_unheard(scope, spawned)
    end
  end
  if root.cancellation then
    note_cut(scope, root.cut_short)
    note_cut(scope, task.told)
  end
  local waiters = spawned._waiters or NOTHING
  spawned.over = true
  for index = 1, #waiters do
    local waiter = waiters[index]
    if type(waiter) == "table" then
      waiter:wake()
    end
  end
  if not scope.first and scope.closing then
    scope.task:wake()
  end
end

--- Starts a task in the spawner's innermost scope. It first runs when the spawner gives way.
---@param spawner synapsys.Task
---@param origin string the place in the source, for its failure
---@param fn function
---@param ... any
---@return synapsys.Spawned
function nesting.spawn(spawner, origin, fn, ...)
  local run, count = spawner.run, select("#", ...)
  local call = count == 0 and type(fn) == "function" and fn or { n = count + 1, fn, ... }
  local task = Task.new(run, call, conclude_task)
  local spawned, scheduler = Spawned._new(task, origin, spawner.spawned), run.scheduler
  task.spawned = spawned
  local scheduled, problem = scheduler:spawn(task, spawner)
  if not scheduled then
    errors.misuse("a task could not start: %s", errors.describe(problem))
  end
  task.root:attach(spawner.scope)
  return spawned
end

return nesting
