--- Runs a worker inside a cqueues controller. Bodies may use cqueues sockets.
local condition = require("cqueues.condition")
local cqueues = require("cqueues")
local host = require("synapsys.host")

local adapter = {}

--- Starts the worker. It then lives on the controller until `worker:shutdown()`.
---@param worker synapsys.Worker
---@param queue any from `cqueues.new()`; by default the one that is running
---@return true? ok
---@return string? problem
function adapter.attach(worker, queue)
  queue = queue or cqueues.running()
  if cqueues.type(queue) ~= "controller" then
    error("[Synapsys] attach needs a cqueues controller as its second argument", 0)
  end
  local link
  return host.attach(worker, {
    started = function(started)
      link = started
    end,
    spawn = function(main)
      return queue:wrap(main)
    end,
    signal = condition.new,
    wait = cqueues.poll,
    wake = function(signal)
      signal:signal()
    end,
    watch = function()
      cqueues.poll(worker)
    end,
    forward = function(marker, ...)
      if marker == cqueues._POLL then
        return true, cqueues.poll(...)
      end
      return false
    end,
    pause = function(seconds, can_yield)
      local controller, is_its_own_coroutine = cqueues.running()
      if controller then
        return is_its_own_coroutine and can_yield and (cqueues.sleep(seconds) or true)
      end
      local ok, problem = queue:step(seconds)
      if not ok then
        link:log("error", "a cqueues coroutine failed: " .. tostring(problem))
      end
      return true
    end,
    closing = function()
      queue:cancel(worker:pollfd())
    end,
  })
end

return adapter
