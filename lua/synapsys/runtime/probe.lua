--- Connects an engine to Core, and asks Core's health without sending a heartbeat.
local connection = require("synapsys.options.connection")
local native = require("synapsys.native")

---@class synapsys.Probe
---@field cause "ok"|"dns"|"refused"|"tls"|"proxy"|"timeout"|"status"|"network"|"reply"
---@field message string
---@field status integer 0 without a reply
---@field body string

---@class synapsys.Connecting
---@field probe "advisory"|"required"|"only"
---@field signals? boolean
---@field stderr? boolean
---@field held? table<string, string|true> by name, the runs still ending in another worker; each of
---those processes is `stopping` until `engine:release`

local probe = {}

--- Starts the native thread, whose first act is the health check.
---@param values table<string, any> resolved settings
---@param processes synapsys.Process[]
---@param how synapsys.Connecting
---@return any engine
---@return string? problem
function probe.connect(values, processes, how)
  local engine, problem = native.engine(values, processes, #processes)
  if not engine then
    return nil, problem
  end
  for index, process in ipairs(how.held and processes or {}) do
    if how.held[process.name] then
      engine:hold(index, how.held[process.name])
    end
  end
  local connected
  connected, problem = native.connect(engine, connection.http_options(values, values.core_token), {
    health_url = values.core_url .. "/api/health",
    beat_url = values.core_url .. "/api/v1/workers/heartbeat",
    probe = how.probe,
    signals = how.signals,
    stderr = how.stderr,
  })
  if not connected then
    engine:close()
    return nil, problem
  end
  return engine
end

--- Makes the health check alone, and blocks until it ends.
---@param values table<string, any> resolved settings
---@return synapsys.Probe
function probe.run(values)
  local engine, problem = probe.connect(values, {}, { probe = "only" })
  if not engine then
    return { cause = "network", message = problem or "", status = 0, body = "" }
  end
  local cause, message, status, body = engine:await_probe()
  engine:close()
  return { cause = cause or "ok", message = message, status = status, body = body }
end

return probe
