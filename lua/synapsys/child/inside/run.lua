--- A child's run: the usual runtime with no heartbeat, whose body is the child's main program.
local Context = require("synapsys.context")
local Pending = require("synapsys.runtime.pending")
local RoundRobin = require("synapsys.host.round_robin")
local Run = require("synapsys.runtime.run")
local codec = require("synapsys.child.codec")
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local link = require("synapsys.child.link")
local main_task = require("synapsys.child.inside.main_task")
local native = require("synapsys.native")
local nesting = require("synapsys.runtime.nesting")
local parent = require("synapsys.child.inside.parent")

local SETTINGS = {
  worker_name = "child",
  heartbeat_interval = 5,
  log_queue_bytes = 4096,
  log_batch_lines = 1,
  log_batch_bytes = 1024,
  log_line_characters = 16,
  interpreter = parent.about.interpreter,
}
local COMMAND = '{"processes":[{"name":"child","desiredState":"%s","desiredToken":%d}]}'

local engine = assert(native.engine(SETTINGS, { { name = "child", type = "progressive" } }, 1))
assert(engine:open())
local pending = Pending.new(engine)

---@type synapsys.Run
local run
local closed = false

---@param desired string
---@param token integer
local function command(desired, token)
  engine:compose()
  engine:receive(COMMAND:format(desired, token))
end

--- A stop goes through the engine, so that it also reaches this child's own children.
---@param byte? string
local function obey(byte)
  local reason = link.REASONS[byte or "c"]
  if reason == "stop" then
    command("stopping", 2)
  elseif reason == "shutdown" then
    engine:shut_down(math.huge)
  end
  if not run.finished then
    run.body.root:cancel(reason)
  end
end

--- Obeys what has come down the link. False once the worker has gone.
---@return boolean
local function listen()
  while native.is_ready(parent.DESCRIPTOR, "r", 0) do
    local byte = parent.receive()
    obey(byte)
    if not byte then
      return false
    end
  end
  return true
end

local function keep_listening()
  if listen() then
    local wait = pending:watch(parent.DESCRIPTOR, "r")
    wait.on_over = keep_listening
  end
end

---@param level synapsys.Level
---@param message string
---@param is_own? boolean the SDK's line rather than the body's
local function log(level, message, is_own)
  io.stdout:flush()
  local is_error = is_own or level == "warn" or level == "error"
  parent.send(is_error and link.STDERR_LINE or link.STDOUT_LINE, message)
  repeat
    local byte = parent.receive()
    if byte ~= link.LOGGED then
      obey(byte)
    end
  until byte == link.LOGGED or not byte
  parent.send(link.LOG, codec.encode(level, message, is_own))
end

local shields = 0

---@type synapsys.RunServices
local services = {
  engine = engine,
  scheduler = RoundRobin.new(),
  pending = pending,
  settings = SETTINGS,
  new_context = Context._new,
  on_accepted = function() end,
  on_finished = function(ended)
    ended.finished = true
  end,
  log = {
    relay = function(_, level, _, message)
      log(level, message)
    end,
    write = function(_, level, message)
      log(level, message, true)
    end,
  } --[[@as any]],
  progress = function(_, progress)
    local text, problem = codec.encode(progress)
    parent.send(link.PROGRESS, text or errors.misuse("ctx:progress: %s", problem))
  end,
  on_shield = function(change)
    shields = shields + change
    if shields == (change > 0 and 1 or 0) then
      parent.send(change > 0 and link.SHIELDED or link.UNSHIELDED)
    end
  end,
}

local inside = {}

---@param root synapsys.Scope
local function outcome(root, _, ...)
  run:finish()
  if root.failure then
    return false, root.failure.value, root.failure.trace
  elseif root.cut_short or (root:timed_out() and not root.on_failure) then
    return nil
  end
  return true, ...
end

--- The first error of a task, if one has raised.
---@return synapsys.Failure?
function inside.failure()
  return run.body.root.failure
end

--- Waits for the tasks, or cancels them, and runs the cleanup. Gives `true` and the results; or
--- `false`, the error and its trace; or nil if it ended by its cancellation.
---@param ok boolean
---@param trace? string
---@param ... any the results, or the error
---@return boolean? ok
---@return any ...
function inside.close(ok, trace, ...)
  local body = run.body
  if closed then
    return true
  elseif trace and not (body.raised and rawequal(body.raised.value, (...))) then
    body.raised = { value = ..., trace = trace }
  end
  closed = true
  return outcome(body.root, nesting.leave_body(body.root, ok, ...))
end

--- `os.exit` ends the tasks and runs the cleanup first, unless it is a task that calls it.
local function clean_up_at_exit()
  local exit = os.exit
  rawset(os, "exit", function(...)
    if not closed and current.find() == run.body then
      run.body.root:cancel("cancel")
      local ok, _, trace = inside.close(true)
      if ok == false then
        io.stderr:write(trace, "\n")
        exit(1)
      end
    end
    return exit(...)
  end)
end

--- Begins the run, and makes the table its context. Later calls only return the context.
---@param context table
---@return synapsys.Context
function inside.open(context)
  if run then
    return run.context
  end
  command("running", 1)
  engine:next_event()
  local about = parent.about
  local process = { name = about.name, type = "progressive", grace = about.grace, index = 1 }
  run = Run.maker(services)(process, about.run_id, native.run(engine, 1))
  run.handle:accept()
  run.began, run.body.root.on_failure = native.now(), nil
  main_task.adopt(run.body)

  for key, value in pairs(run.context) do
    rawset(context, key, value)
  end
  run.context = setmetatable(context, Context)
  function context:stopping() -- a loop may ask this and never give way
    listen()
    return Context.stopping(self)
  end
  clean_up_at_exit()
  parent.send(link.UNSHIELDED)
  keep_listening()
  return run.context
end

return inside
