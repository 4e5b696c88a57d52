--- What `worker:status()` returns.
local secrets = require("synapsys.base.secrets")

---@class synapsys.ProcessStatus
---@field type "endless"|"progressive"
---@field state "idle"|"running"|"stopping"|"failed"|"unknown"
---@field run_id? string the latest run's

---@class synapsys.Status
---@field connection "disabled"|"not_started"|"connecting"|"connected"|"disconnected"|"shut_down"
---@field last_error? string why the latest failed beat failed
---@field processes table<string, synapsys.ProcessStatus> by name
---@field lines_queued integer
---@field lines_dropped integer

---@param service synapsys.Service
---@return synapsys.Status? status
---@return string? problem
return function(service)
  local engine = service.engine
  if engine and engine:problem() then
    return nil, "[Synapsys] " .. engine:problem()
  end
  local status = { connection = "not_started", processes = {}, lines_queued = 0, lines_dropped = 0 }
  if engine then
    local connected, last_error
    connected, last_error, status.lines_queued, status.lines_dropped = engine:status()
    status.connection = connected == nil and "connecting"
      or (connected and "connected" or "disconnected")
    status.last_error = last_error and secrets.conceal(last_error)
  end
  if not service.settings.enabled then
    status.connection = "disabled"
  elseif service.retired or (service.supervisor and service.supervisor.closed) then
    status.connection = "shut_down"
  end
  for index, process in ipairs(service.processes) do
    local state, run_id = "idle", nil
    if engine then
      state, run_id = engine:state(index)
    end
    status.processes[process.name] = { type = process.type, state = state, run_id = run_id }
  end
  return status
end
