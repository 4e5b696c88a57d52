--- Runs a worker inside Copas. Each task is a Copas thread, so bodies may use Copas's sockets.
---@diagnostic disable: different-requires
local copas = require("copas")
local host = require("synapsys.host")
local socket = require("socket")

local adapter = {}

--- Every version of Copas can wait for a socket, and not every one for anything else. So a signal
--- passes for a socket, which `socket.select` finds ready once it calls itself dirty.
local Signal = {}
Signal.__index = Signal

function Signal:getfd()
  return self.descriptor
end

function Signal:dirty()
  return self.woken
end

--- Copas waits once for each "timeout".
function Signal:receive()
  self.waiting = not self.waiting
  return not self.waiting or nil, "timeout"
end

function Signal.close() end

--- Starts the worker. It then lives in Copas's loop until `worker:shutdown()`.
---@param worker synapsys.Worker
---@return true? ok
---@return string? problem
function adapter.attach(worker)
  local silent = assert(socket.udp4()) -- never readable, as it has no address
  local function signal()
    return setmetatable({ descriptor = silent:getfd(), socket = silent }, Signal)
  end
  local link ---@type synapsys.host.Link
  local watcher = signal()

  local function wait(waiter, seconds)
    waiter.woken = seconds == 0
    local cancel = seconds > 0 and link:after(seconds, function()
      waiter.woken = true
    end)
    copas.receive(waiter)
    return cancel and cancel()
  end

  return host.attach(worker, {
    started = function(started)
      link = started
    end,
    spawn = function(main)
      copas.addthread(function()
        main()
        wait(signal(), 0) -- Copas closes the last socket that an ending thread waited for
      end)
      return true
    end,
    signal = signal,
    wait = wait,
    wake = function(waiter)
      waiter.woken = true
    end,
    watch = function(descriptor)
      watcher.descriptor = descriptor
      copas.receive(watcher)
    end,
    forward = function(subject, queue)
      if type(queue) == "table" and queue.push then
        return true, coroutine.yield(subject, queue)
      end
      return false
    end,
    pause = function(seconds, can_yield)
      if can_yield then
        wait(signal(), seconds)
      else
        copas.step(seconds)
      end
      return true
    end,
    closing = function()
      watcher.descriptor, watcher.woken = silent:getfd(), true
    end,
  })
end

return adapter
