--- The facts of Cheetah's return path that the client and the node share.
local contract = {
  KINDS = { "progress", "result", "error", "event", "telemetry" },
  TERMINAL = { result = true, error = true },
  TRIGGERS = { "connect", "disconnect", "event", "config_change", "periodic", "command", "manual" },
  LONGEST_EPOCH = 128,
  REPORTS = "/state_reports", -- after a client's id, the stream of its state reports
}

---@param stream string
---@return boolean
function contract.is_kept_for_reports(stream)
  return stream:sub(-#contract.REPORTS) == contract.REPORTS
end

return contract
