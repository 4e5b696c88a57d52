--- Waiting for a descriptor.
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local poll = {}

local MODE = types.one_of("r", "w")
local DESCRIPTOR = types.integer(0, 2147483647)

-- An answer this quick is not worth two changes of thread, so an idle worker waits for it in place.
local BRIEFLY = 0.002

--- Waits for a descriptor that is known not to be ready. Raises the cancellation.
---@param task synapsys.Task
---@param descriptor integer
---@param mode "r"|"w"
---@param seconds number
---@return true? ready
---@return "timeout"|"closed"|string|nil problem
function poll.wait(task, descriptor, mode, seconds)
  local pending, idle = task.run.pending, math.min(task:idle_time(), seconds, BRIEFLY)
  if idle > 0 then
    local ready, spent = native.await_descriptor(task.run.engine, descriptor, mode, idle)
    if ready then
      return true
    end
    seconds = math.max(seconds - spent, 0)
  end
  local wait = pending:watch(descriptor, mode)
  local uninterrupted = task:await(wait, seconds)
  pending:cancel(wait)
  if not uninterrupted then
    task:raise_cancellation()
  elseif wait.problem or not wait.over then
    return nil, wait.problem or "timeout"
  end
  return true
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

--- `ctx:poll`.
---@param task synapsys.Task
---@param source integer|table|userdata
---@param mode "r"|"w"
---@param timeout? synapsys.Duration
---@return true? ready
---@return "timeout"|"closed"|string|nil problem
function poll.source(task, source, mode, timeout)
  mode = schema.check(MODE, mode, "ctx:poll's mode")
  local seconds = timeout and duration.check(timeout, "ctx:poll's timeout") or math.huge
  local socket = (type(source) == "table" or type(source) == "userdata") and source --[[@as any]]
  local descriptor = socket and socket.getfd and socket:getfd()
    or DESCRIPTOR(source)
    or errors.misuse("ctx:poll takes a descriptor, or an object with a getfd method")

  task:checkpoint()
  local now = task.run.scheduler.now
  local ready, deadline = readiness(socket, descriptor, mode), now() + seconds
  while ready == false do
    local woken, problem = poll.wait(task, descriptor, mode, math.max(deadline - now(), 0))
    if not woken then
      return nil, problem
    end
    ready = readiness(socket, descriptor, mode) -- a sibling may have emptied or closed it
  end
  if ready then
    return true
  end
  return nil, "closed"
end

return poll
