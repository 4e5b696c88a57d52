--- A body's one argument: its waits, its cancellation and its cleanup.
local current = require("synapsys.runtime.current")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local request = require("synapsys.runtime.request")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local getmetatable = getmetatable

---@alias synapsys.StopReason "stop"|"shutdown"

---@class synapsys.Context
---@field name string the process's name
---@field run_id? string the run's id, as digits; nil if Core sent none
---@field checkpoint fun(self: synapsys.Context) raises after a stop, and gives way when due
---@field _run synapsys.Run
local Context = {}
Context.__index = Context

local LEVEL = types.one_of("debug", "info", "warn", "error")
local MODE = types.one_of("r", "w")
local DESCRIPTOR = types.integer(0, 2147483647)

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
  local task = current.find()
  return task and task.run == run and task or nil
end

---@param context synapsys.Context
---@param method string
---@return synapsys.Task
local function waiting_task(context, method)
  local task = task_in(run_of(context, method))
  if not task then
    errors.misuse("ctx:%s was called outside the run of '%s'", method, context.name)
  elseif not task:can_wait() then
    errors.misuse(
      "ctx:%s cannot wait here: it is inside a nested coroutine, or a callback from C such as "
        .. "table.sort's or require's; call it from the body itself",
      method
    )
  end
  return task --[[@as synapsys.Task]]
end

---@param task? synapsys.Task
local function give_way_or_cancel(task)
  if task then
    task:give_way_if_due()
    if task:cancellation_reason() then
      task.run:raise_cancellation()
    end
  end
end

---@param task synapsys.Task
---@param seconds number
---@return boolean
local function pass(task, seconds)
  return task:wait_until(seconds == 0 and 0 or task.run.supervisor.host.now() + seconds)
end

--- Waits for what the native thread is doing, which a stop cancels.
---@param task synapsys.Task
---@param wait synapsys.Wait
---@param deadline number
local function await(task, wait, deadline)
  local supervisor = task.run.supervisor
  function wait.on_over()
    supervisor.host:wake(task)
  end
  local uninterrupted = wait.over or task:wait_until(deadline, wait)
  supervisor.waits:cancel(wait)
  if not uninterrupted then
    task.run:raise_cancellation()
  end
end

---@param run synapsys.Run
---@return synapsys.Context
function Context.new(run)
  local due = run.handle:make_checkpoint(function()
    give_way_or_cancel(task_in(run))
  end)
  return setmetatable({
    name = run.process.name,
    run_id = run.id,
    checkpoint = not jit and due or function()
      local act = due()
      if act then
        act()
      end
    end,
    _run = run,
  }, Context)
end

--- Waits. Returns true if the time passed, and false as soon as a stop comes.
---@param time synapsys.Duration
---@return boolean
function Context:wait(time)
  return pass(waiting_task(self, "wait"), duration.check(time, "ctx:wait's time"))
end

--- Waits. A stop wakes it and raises the cancellation.
---@param time synapsys.Duration
function Context:sleep(time)
  local task = waiting_task(self, "sleep")
  if not pass(task, duration.check(time, "ctx:sleep's time")) then
    task.run:raise_cancellation()
  end
end

--- Why the run has been told to end, or false.
---@return synapsys.StopReason|false
function Context:stopping()
  local run = run_of(self, "stopping")
  return run.stop_reason or run.handle:stop_reason()
end

---@param task synapsys.Task
---@param ok boolean
local function lower_shield(task, ok, ...)
  task.shields = task.shields - 1
  if not ok then
    error((...), 0)
  end
  return ...
end

--- Calls the function with cancellation held off, and returns its results.
---@param fn function
---@param ... any
---@return any ...
function Context:shield(fn, ...)
  local task = task_in(run_of(self, "shield"))
  schema.check(types.callback, fn, "ctx:shield's first argument")
  if not task then
    return fn(...)
  end
  task.shields = task.shields + 1
  return lower_shield(task, xpcall(fn, task.run.on_error, ...))
end

--- Registers cleanup for every way out of the run. The last one registered runs first, shielded.
---@param fn fun()
function Context:defer(fn)
  local run = run_of(self, "defer")
  if run.finished then
    errors.misuse("ctx:defer was called after the run of '%s' had ended", self.name)
  end
  run.deferred[#run.deferred + 1] = schema.check(types.callback, fn, "ctx:defer's argument")
end

---@param socket any
---@param descriptor integer
---@param mode "r"|"w"
---@return boolean? ready nil if it is closed
local function readiness(socket, descriptor, mode)
  if socket and socket:getfd() < 0 then
    return nil
  end
  local buffered = mode == "r" and socket and socket.dirty and socket:dirty()
  return buffered or native.is_ready(descriptor, mode, 0)
end

--- Waits until a LuaSocket object or a descriptor is ready to read or write.
---@param source integer|table|userdata
---@param mode "r"|"w"
---@param timeout? synapsys.Duration
---@return true? ready
---@return "timeout"|"closed"|string|nil problem
function Context:poll(source, mode, timeout)
  local task = waiting_task(self, "poll")
  local supervisor = task.run.supervisor
  if supervisor.host.poll_advice then
    errors.misuse("ctx:poll is not available here: %s", supervisor.host.poll_advice)
  end
  mode = schema.check(MODE, mode, "ctx:poll's mode")
  local seconds = timeout and duration.check(timeout, "ctx:poll's timeout") or math.huge
  local socket = (type(source) == "table" or type(source) == "userdata") and source --[[@as any]]
  local descriptor = socket and socket.getfd and socket:getfd()
    or DESCRIPTOR(source)
    or errors.misuse("ctx:poll takes a descriptor, or an object with a getfd method")

  give_way_or_cancel(task)
  local ready = readiness(socket, descriptor, mode)
  if ready == false then
    local wait = supervisor.waits:watch(descriptor, mode)
    await(task, wait, supervisor.host.now() + seconds)
    if wait.problem or not wait.over then
      return nil, wait.problem or "timeout"
    end
    ready = readiness(socket, descriptor, mode) ~= nil -- a sibling may have closed it
  end
  if ready then
    return true
  end
  return nil, "closed"
end

--- Makes an HTTP request while siblings run. A stop aborts it. Any status is a response.
---@param options synapsys.Request|string the request, or just a URL to get
---@return synapsys.Response? response
---@return string? problem
function Context:request(options)
  local task = waiting_task(self, "request")
  local spec = request.prepare(options)
  give_way_or_cancel(task)
  local wait = task.run.supervisor.waits:request(spec)
  await(task, wait, math.huge)
  return wait.response, wait.problem
end

--- Writes one line to this run's log and to the application's.
---@param level synapsys.Level
---@param ... any joined with spaces
function Context:log(level, ...)
  local run = run_of(self, "log")
  level = schema.check(LEVEL, level, "ctx:log's level")
  local words = { ... }
  for index = 1, select("#", ...) do
    words[index] = tostring(words[index])
  end
  local message = table.concat(words, " ")
  run.handle:log(level == "warn" or level == "error", message)
  run.supervisor.log:relay(level, self.name, message)
end

--- Reports how far the run is, if the worker has `returns`. Never raises.
---@param progress table such as `{ done = 3, total = 10 }`
function Context:progress(progress)
  local run = run_of(self, "progress")
  if run.reply and not run.finished then
    run.supervisor.returns:progress(run, progress)
  end
end

return Context
