--- Runs a worker inside Tarantool. Each task is a fiber, so bodies may use all that fibers can.
---@diagnostic disable: different-requires
local fiber = require("fiber")
local host = require("synapsys.host")
local json = require("json")
local log = require("log")
local socket = require("socket")

local adapter = {}

--- Reads a call as Tarantool's log does: a format and its values, or one value of any kind.
---@param level string
---@param is_error boolean
---@return synapsys.host.Tap
local function tap(level, is_error)
  local function hear(message, ...)
    local ok, text = false, nil
    if select("#", ...) > 0 then
      ok, text = pcall(string.format, message, ...)
    elseif type(message) == "table" then
      ok, text = pcall(json.encode, message)
    end
    return ok and text or tostring(message), is_error
  end
  return { log, level, hear }
end

--- Starts the worker, and shuts it down with Tarantool.
---@param worker synapsys.Worker
---@return true? ok
---@return string? problem
function adapter.attach(worker)
  local watcher
  return host.attach(worker, {
    spawn = function(main)
      local thread = fiber.new(main)
      thread:name("synapsys")
      return thread
    end,
    signal = fiber.cond,
    wait = function(condition, seconds)
      if seconds == 0 then
        return fiber.sleep(0) -- turns the loop at once, where a condition would wait for 1 ms
      end
      condition:wait(seconds)
    end,
    wake = function(condition)
      condition:signal()
    end,
    watch = function(descriptor)
      watcher = fiber.self()
      socket.iowait(descriptor, "R")
      watcher = nil
    end,
    storage = function()
      return fiber.self().storage
    end,
    log = function(level, message)
      log[level]("%s", message)
    end,
    -- Verbose and debug lines hold things that were never meant to leave the machine.
    taps = { tap("info", false), tap("warn", true), tap("error", true) },
    started = function()
      rawget(_G, "box").ctl.on_shutdown(function()
        worker:shutdown()
      end)
    end,
    closing = function()
      if watcher then
        watcher:wakeup()
      end
    end,
  })
end

return adapter
