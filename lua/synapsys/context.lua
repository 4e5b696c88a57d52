--- A body's one argument: its waits, its scopes, its cancellation and its cleanup.
local Socket = require("synapsys.runtime.socket")
local current = require("synapsys.runtime.current")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local exec = require("synapsys.child.exec")
local native = require("synapsys.native")
local nesting = require("synapsys.runtime.nesting")
local patterns = require("synapsys.runtime.patterns")
local poll = require("synapsys.runtime.poll")
local request = require("synapsys.runtime.request")
local schema = require("synapsys.options.schema")
local stdlib = require("synapsys.base.stdlib")
local types = require("synapsys.options.types")

local getmetatable, type = getmetatable, type
local running, tasks, yieldable = coroutine.running, current.tasks, native.yieldable

---@class synapsys.Context
---@field name string the process's name
---@field run_id? string the run's id, as digits; nil if Core sent none
---@field checkpoint fun(self: synapsys.Context) raises any cancellation, and gives way when due
---@field _run synapsys.Run
local Context = {}
Context.__index = Context

local IS_ERROR = { debug = false, info = false, warn = true, error = true }

---@param context any
---@param method string
---@return synapsys.Run
local function run_of(context, method)
  if getmetatable(context) ~= Context then
    errors.misuse("write ctx:%s(...), with a colon", method)
  end
  return context._run
end

---@param run synapsys.Run
---@return synapsys.Task?
local function task_in(run)
  local task = tasks[running()] or current.find()
  return task and task.run == run and task or nil
end

---@param context synapsys.Context
---@param method string
---@return synapsys.Task
local function calling_task(context, method)
  local run = run_of(context, method)
  local task = task_in(run)
  if not task then
    local ended = run.finished and ", which has ended" or ""
    errors.misuse("ctx:%s was called outside the run of '%s'%s", method, context.name, ended)
  end
  return task --[[@as synapsys.Task]]
end

---@param context synapsys.Context
---@param method string
---@return synapsys.Task
local function waiting_task(context, method)
  local task = tasks[yieldable()]
  if task and task.run.context == context then
    return task
  end
  task = calling_task(context, method)
  if not task:can_wait() then
    errors.cannot_wait("ctx:" .. method)
  end
  return task
end

---@param fn any
---@param what string
---@return function
local function callable(fn, what)
  return type(fn) == "function" and fn or schema.check(types.callback, fn, what)
end

---@param run synapsys.Run
---@return synapsys.Context
function Context._new(run)
  local due = run.handle:make_checkpoint(function()
    local task = task_in(run)
    if task then
      task:checkpoint()
    end
  end)
  return setmetatable({
    name = run.process.name,
    run_id = run.id,
    checkpoint = not stdlib.jit and due or function()
      local act = due()
      if act then
        act()
      end
    end,
    _run = run,
  }, Context)
end

--- Waits. Returns true if the time passed, and false as soon as it is cancelled.
---@param time synapsys.Duration
---@return boolean
function Context:wait(time)
  return waiting_task(self, "wait"):pass(duration.check(time, "ctx:wait's time"))
end

--- Waits. A cancellation wakes it, and is raised.
---@param time synapsys.Duration
function Context:sleep(time)
  local task = waiting_task(self, "sleep")
  if not task:pass(duration.check(time, "ctx:sleep's time")) then
    task:raise_cancellation()
  end
end

--- Why the calling code has been told to end, or false. The whole run's shows even in a shield.
---@return synapsys.CancelReason|false
function Context:stopping()
  local run = run_of(self, "stopping")
  local task = task_in(run)
  local cancellation = task and task:cancellation()
  return run.stop_reason
    or run.handle:stop_reason()
    or cancellation and cancellation.reason
    or run.body.root:timed_out() and "timeout"
    or false
end

--- Calls the function with cancellation held off, and returns its results.
---@param fn function
---@param ... any
---@return any ...
function Context:shield(fn, ...)
  local task = task_in(run_of(self, "shield"))
  callable(fn, "ctx:shield's first argument")
  if not task then
    return fn(...)
  end
  return task:shield(fn, ...)
end

--- Registers cleanup for every way out of the innermost scope. The last runs first, shielded.
---@param fn fun()
function Context:defer(fn)
  local run = run_of(self, "defer")
  if run.finished then
    errors.misuse("ctx:defer was called after the run of '%s' had ended", self.name)
  end
  local task = task_in(run)
  local scope = task and task.scope or run.body.root
  scope.deferred = scope.deferred or {}
  table.insert(scope.deferred, callable(fn, "ctx:defer's argument"))
end

--- Starts `fn(...)` as a task beside the caller. The innermost scope waits for it.
---@param fn function
---@param ... any
---@return synapsys.Spawned
function Context:spawn(fn, ...)
  local task = calling_task(self, "spawn")
  callable(fn, "ctx:spawn's first argument")
  return nesting.spawn(task, native.caller(), fn, ...)
end

--- Calls `fn(item, index)` for each item, several at once, and returns the first results in order.
--- The first error or `nil, err` cancels the rest, and is passed on.
---@generic Item, Result
---@param items Item[]
---@param fn fun(item: Item, index: integer): Result, any
---@param options? synapsys.MapOptions
---@return Result[]? results
---@return any err
function Context:map(items, fn, options)
  local task = waiting_task(self, "map")
  callable(fn, "ctx:map's second argument")
  return patterns.map(task, native.caller(), items, fn, options)
end

--- Returns the results of `fn(...)`, or cancels it after that long and returns `nil, "timeout"`.
---@param time synapsys.Duration
---@param fn function
---@param ... any
---@return any ...
function Context:timeout(time, fn, ...)
  local task, seconds = waiting_task(self, "timeout"), duration.check(time, "ctx:timeout's time")
  return patterns.timeout(task, seconds, callable(fn, "ctx:timeout's second argument"), ...)
end

--- Calls `fn(...)` until it neither raises nor returns `nil, err`, and passes on the last failure.
---@param options? synapsys.RetryOptions
---@param fn function
---@param ... any
---@return any ...
function Context:retry(options, fn, ...)
  local task = waiting_task(self, "retry")
  local what = "ctx:retry's second argument, after the options,"
  return patterns.retry(task, options, callable(fn, what), ...)
end

--- Waits until a LuaSocket object or a descriptor is ready to read or write.
---@param source integer|table|userdata
---@param mode "r"|"w"
---@param timeout? synapsys.Duration
---@return true? ready
---@return "timeout"|"closed"|string|nil problem
function Context:poll(source, mode, timeout)
  return poll.source(waiting_task(self, "poll"), source, mode, timeout)
end

--- Wraps a LuaSocket or LuaSec stream, so that its waits give way and can be cancelled.
---@generic T
---@param socket T
---@return T
function Context:socket(socket)
  run_of(self, "socket")
  return Socket.wrap(socket)
end

--- Makes an HTTP request while siblings run. A cancellation aborts it. Any status is a response.
---@param options synapsys.Request|string the request, or just a URL to get
---@return synapsys.Response? response
---@return string? problem
function Context:request(options)
  return request.send(waiting_task(self, "request"), options)
end

--- Runs a program, with no shell, while siblings run. A cancellation ends it and all it started.
---@param argv (string|number)[] the program and its arguments
---@param options? synapsys.ExecOptions
---@return synapsys.ExecResult? result if it exited with status 0
---@return string? problem
---@return synapsys.ExecResult? result if it ran and failed
function Context:exec(argv, options)
  return exec.run(waiting_task(self, "exec"), argv, options)
end

--- Writes one line to this run's log and to the application's.
---@param level synapsys.Level
---@param ... any joined with spaces
function Context:log(level, ...)
  local task, message = tasks[running()], ... ---@type synapsys.Task?, any
  local run = task and task.run
  if not run or run.context ~= self then
    run = run_of(self, "log")
    task = task_in(run)
  end
  if IS_ERROR[level] == nil then
    level = schema.check(types.level, level, "ctx:log's level")
  end
  local count = select("#", ...)
  if count ~= 1 or type(message) ~= "string" then
    local words = { ... }
    for index = 1, count do
      words[index] = tostring(words[index])
    end
    message = table.concat(words, " ")
  end
  run.handle:log(IS_ERROR[level], message)
  run.log:relay(level, self.name, message, task)
end

--- Reports how far the run is: through the worker's `returns`, or else in the run's log.
---@param progress table such as `{ done = 3, total = 10 }`
function Context:progress(progress)
  run_of(self, "progress"):progress(progress)
end

return Context
