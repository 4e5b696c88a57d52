--- Runs a worker inside a cqueues controller. Bodies may use cqueues sockets.
local Worker = require("synapsys.worker")
local condition = require("cqueues.condition")
local cqueues = require("cqueues")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local threads = require("synapsys.host.strands")

local adapter = {}

local function pack(...)
  return { n = select("#", ...), ... }
end

---@param queue any
---@param worker synapsys.Worker
---@return synapsys.ThreadHost
local function new_host(queue, worker)
  local closed = condition.new()
  ---@type synapsys.ThreadHost
  return {
    now = native.now,
    wake = threads.wake,
    new_signal = condition.new,
    await = cqueues.poll,
    post = function(signal)
      signal:signal()
    end,
    give_way = function()
      cqueues.poll(0)
    end,
    forward = function(marker, ...)
      return marker == cqueues._POLL and pack(cqueues.poll(...)) or nil
    end,
    spawn = function(host, task)
      queue:wrap(threads.run, host, task)
      return true
    end,
    can_drive = function()
      local controller, is_its_own_coroutine = cqueues.running()
      return not controller or (is_its_own_coroutine and native.can_yield())
    end,
    drive = function(_, supervisor)
      local seconds = math.max(supervisor:give_up_at() - native.now(), 0)
      if cqueues.running() then
        cqueues.poll(closed, seconds)
        return
      end
      local ok, problem = queue:step(seconds)
      if not ok then
        supervisor.log:write("error", "a cqueues coroutine failed: " .. errors.describe(problem))
      end
    end,
    on_close = function()
      queue:cancel(worker:pollfd())
      closed:signal()
    end,
  }
end

--- Starts the worker. It then lives on the controller until `worker:shutdown()`.
---@param worker synapsys.Worker
---@param queue any from `cqueues.new()`; by default the one that is running
---@return true? ok
---@return string? problem
function adapter.attach(worker, queue)
  queue = queue or cqueues.running()
  if cqueues.type(queue) ~= "controller" then
    errors.misuse("attach needs a cqueues controller as its second argument")
  end
  local started, problem = Worker._start(worker, "attach", new_host(queue, worker))
  local supervisor = worker._supervisor
  if supervisor then
    queue:wrap(function()
      while not supervisor.closed do
        if not supervisor:dispatch() then
          cqueues.poll(worker)
        end
      end
    end)
  end
  return started, problem
end

return adapter
