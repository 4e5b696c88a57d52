--- Steps a worker from Luanti's server step. `_G` is the mods' sandbox.
local Scheduler = require("synapsys.host.round_robin")
local Worker = require("synapsys.worker")
local capture = require("synapsys.runtime.capture")
local errors = require("synapsys.base.errors")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local adapter = {}

local sandbox = _G ---@type table

local LOG_LEVELS = { debug = "info", info = "action", warn = "warning", error = "error" }
local UNCAPTURED = { verbose = true, trace = true }

---@type synapsys.Field[]
local FIELDS = { { "budget", types.timeout } }

--- Lends the SDK the sandbox's own forms of what the trusted load left out.
function adapter.enter_sandbox()
  io.open, debug.getinfo = sandbox.io.open, sandbox.debug.getinfo -- luacheck: ignore 122
end

--- With mod security off every mod can read everything, and the operator has chosen that.
---@param paths string[]
function adapter.refuse_exposed(paths)
  for _, path in ipairs(paths) do
    local allowed, file = pcall(io.open, path, "rb")
    if allowed and file then
      file:close()
      if sandbox.core.settings:get_bool("secure.enable_security", true) then
        errors.misuse("every mod can read %s; move it out of the world, game and mod folders", path)
      end
    end
  end
end

---@type synapsys.Sink
function adapter.sink(level, message)
  sandbox.core.log(LOG_LEVELS[level], message)
end

--- Verbose lines are left out, as they hold things that were never meant to leave the machine.
---@param log function
---@param tap synapsys.Tap
---@return function
local function tee_log(log, tap)
  local quiet_log = capture.quietly(log)
  return function(...)
    local output = tap.output()
    if not output then
      return log(...)
    end
    local level, text = ...
    if text == nil then
      level, text = "none", level
    end
    if not UNCAPTURED[level] and (type(text) == "string" or type(text) == "number") then
      output:log(level == "error" or level == "warning", text)
    end
    return quiet_log(...)
  end
end

---@return synapsys.Site[]
local function sites()
  local list = capture.standard_sites()
  for _, site in ipairs(list) do
    site[1] = site[1] == io and sandbox.io or site[1]
  end
  list[#list + 1] = { sandbox.core, "log", tee_log }
  return list
end

--- Starts the worker, steps it on each server step, and shuts it down with the server.
---@param worker synapsys.Worker
---@param options? { budget: synapsys.Duration } for each step; default 2 ms
---@return true? ok
---@return string? problem
function adapter.attach(worker, options)
  local budget, scheduler = schema.read(FIELDS, options, "attach").budget, Scheduler.new()
  scheduler.sites, scheduler.sink = sites(), adapter.sink
  local started, problem = Worker._start(worker, "attach", scheduler)
  if worker._supervisor then
    sandbox.core.register_globalstep(function()
      -- Luanti stops the server if a callback raises.
      local ok, raised = pcall(worker.step, worker, budget)
      if not ok then
        worker._log:write("error", "step failed: " .. errors.describe(raised))
      end
    end)
    sandbox.core.register_on_shutdown(function()
      worker:shutdown()
    end)
  end
  return started, problem
end

return adapter
