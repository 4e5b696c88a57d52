--- Steps a worker from Luanti's server step. `_G` is the mods' sandbox.
local host = require("synapsys.host")

local adapter = {}

local sandbox = _G ---@type table

local LOG_LEVELS = { debug = "info", info = "action", warn = "warning", error = "error" }
local UNCAPTURED = { verbose = true, trace = true }

--- Lends the SDK the sandbox's own forms of what the trusted load left out.
function adapter.enter_sandbox()
  io.open = sandbox.io.open -- luacheck: ignore 122
end

--- With mod security off every mod can read everything, and the operator has chosen that.
---@param paths string[]
function adapter.refuse_exposed(paths)
  for _, path in ipairs(paths) do
    local allowed, file = pcall(io.open, path, "rb")
    if allowed and file then
      file:close()
      if sandbox.core.settings:get_bool("secure.enable_security", true) then
        local advice = "; move it out of the world, game and mod folders"
        error("[Synapsys] every mod can read " .. path .. advice, 0)
      end
    end
  end
end

---@type synapsys.Sink
function adapter.sink(level, message)
  sandbox.core.log(LOG_LEVELS[level], message)
end

--- Verbose lines are left out, as they hold things that were never meant to leave the machine.
---@return string? text
---@return boolean? is_error
local function hear_log(level, text)
  if text == nil then
    level, text = "none", level
  end
  if not UNCAPTURED[level] and (type(text) == "string" or type(text) == "number") then
    return text .. "", level == "error" or level == "warning"
  end
end

--- Starts the worker, steps it on each server step, and shuts it down with the server.
---@param worker synapsys.Worker
---@param options? { budget: synapsys.Duration } for each step; default 2 ms
---@return true? ok
---@return string? problem
function adapter.attach(worker, options)
  local budget = host.options(options, { budget = "duration" }).budget
  return host.attach(worker, {
    log = adapter.sink,
    io = sandbox.io,
    taps = { { sandbox.core, "log", hear_log } },
    started = function(link)
      sandbox.core.register_globalstep(function()
        link:step(budget)
      end)
      sandbox.core.register_on_shutdown(function()
        worker:shutdown()
      end)
    end,
  })
end

return adapter
