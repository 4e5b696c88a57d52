--- The coroutines in which users' functions run. A run uses its own again and again, which is
--- quicker than making them, and nginx never frees one that a long-lived timer has made.
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")

local rawequal, tasks = rawequal, current.tasks
local close, create, resume = rawget(coroutine, "close"), coroutine.create, coroutine.resume
local running, status, yield = coroutine.running, coroutine.status, coroutine.yield

--- An error on its way out, with the stack from where it began.
---@class synapsys.Failure
---@field value any what was raised or returned
---@field trace string
---@field depth? integer the task's, when it was last raised

-- Functions, since no metamethod can make another value equal to one.
local JOB, DONE, REJECT = function() end, function() end, function() end

--- To set one going: `resume(thread, JOB, finish, task, fn, ...)`. When `fn` has ended it yields
--- `DONE` and the results of `finish(task, xpcall(fn, ...))`. `REJECT` answers a yield that
--- the host does not know.
local coroutines = { JOB = JOB, DONE = DONE, REJECT = REJECT }

--- The message handler for users' functions. An error that is raised again keeps its first stack.
--- Errors only travel outwards, so an equal one from a deeper scope is a new one.
---@param value any
---@return any
local function on_error(value)
  local task = current.find()
  local raised = task and task.raised
  if task and not errors.is_cancellation(value) then
    local depth = task.depth
    if not (raised and rawequal(raised.value, value) and depth <= (raised.depth or depth)) then
      task.raised = { value = value, trace = errors.trace(value), depth = depth }
    end
  end
  return value
end
coroutines.on_error = on_error

--- What `xpcall(fn, on_error)` has just caught.
---@param task synapsys.Task
---@param value any
---@return synapsys.Failure
function coroutines.caught(task, value)
  local raised = task.raised
  task.raised = nil
  -- Lua skips the handler when memory or the C stack runs out.
  return raised and rawequal(raised.value, value) and raised
    or { value = value, trace = errors.describe(value) }
end

---@param run synapsys.Run
local function retire(run, ...)
  local spares = run.spare_threads
  if not spares then
    run.spare_threads = not run.finished and { (running()) }
  elseif #spares < run.scheduler.most_spare_threads then
    spares[#spares + 1] = running()
  end
  return DONE, ...
end

---@param marker any
---@param finish function
---@param task synapsys.Task
---@param fn function
local function serve(marker, finish, task, fn, ...)
  if marker ~= JOB then
    return serve(yield()) -- other code has got hold of the coroutine
  end
  return serve(yield(retire(task.run, finish(task, xpcall(fn, on_error, ...)))))
end

--- Call it from where the coroutine will run, since nginx ties one to the timer that made it.
---@param task synapsys.Task
---@return thread
function coroutines.take(task)
  local run = task.run
  local spares = run.spare_threads
  local thread = spares and spares[#spares]
  if spares and thread then
    spares[#spares] = nil
  end
  if not thread or status(thread) ~= "suspended" then
    thread = create(serve)
    current.outputs[thread] = run.captured and run.handle
  end
  tasks[thread] = task
  return thread
end

--- No error can be raised at a bare `yield`, so the coroutine is closed instead of resumed.
---@param task synapsys.Task
---@param thread thread
---@param cancellation? synapsys.Cancellation why; or else it yielded what its host does not know
---@return any err the error with which its function is taken to have ended
function coroutines.abandon(task, thread, cancellation)
  local err = cancellation ---@type any
  if not cancellation then
    err = "[Synapsys] the body yielded values to a scheduler that is not running this worker; "
      .. "wait with ctx:sleep, ctx:poll or ctx:request, or attach the worker to that host"
    task.raised = { value = err, trace = errors.trace(err, thread) }
  end
  if close and status(thread) == "suspended" then
    local closed, problem = close(thread)
    if not closed and cancellation then
      err, task.raised = problem, { value = problem, trace = errors.describe(problem) }
    end
  end
  task.output = task.run.captured and task.handle
  return err
end

local relay

---@param scope synapsys.Scope
---@param thread thread
local function answer(scope, thread, ...)
  if (...) == REJECT and scope.task.scope == scope then
    return false, coroutines.abandon(scope.task, thread)
  end
  return relay(scope, thread, resume(thread, ...))
end

--- Passes an inner coroutine's yields on to the scheduler, until its function has ended.
---@param scope synapsys.Scope
---@param thread thread
---@param resumed boolean
function relay(scope, thread, resumed, first, ...)
  if first == DONE then
    return ...
  elseif first ~= nil and (resumed and status(thread) == "suspended") or (...) ~= nil then
    return answer(scope, thread, yield(first, ...))
  elseif not resumed or status(thread) ~= "suspended" then
    return false, first
  end
  local task = scope.task
  task:give_way()
  local cancellation = task:cancellation()
  if cancellation then
    return false, coroutines.abandon(task, thread, cancellation)
  end
  return relay(scope, thread, resume(thread))
end

local function pass_on(_, ...)
  return ...
end

--- Runs the innermost scope's function, and returns as `pcall` does. It gets a coroutine of its
--- own, so that it can be cancelled alone even at a bare `coroutine.yield()`.
---@param task synapsys.Task
---@param fn function
---@param ... any
---@return boolean ok
---@return any ...
function coroutines.enter(task, fn, ...)
  local thread = coroutines.take(task)
  return relay(task.scope, thread, resume(thread, JOB, pass_on, task, fn, ...))
end

return coroutines
