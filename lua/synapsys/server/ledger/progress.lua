--- How far a run is, whether Cheetah or its log has told.
local progress = {}

-- 29 / 100 * 100 is a hair under 29.
local ROUNDING = 1e-9

---@class synapsys.server.Progress
---@field seq number of the Cheetah message, or 0
---@field percent? integer absent if there is no share; 100 only when all is done
---@field done? string
---@field total? string
---@field message? string

--- The numbers come as text, so that none loses a digit.
---@param done? string
---@param total? string
---@param percent? string
---@param message? string
---@return synapsys.server.Progress
function progress.new(done, total, percent, message)
  local part, whole = tonumber(done or ""), tonumber(total or "")
  local share = tonumber(percent or "") or (part and whole and whole > 0 and part / whole * 100)
  return {
    seq = 0,
    percent = share and math.floor(math.max(0, math.min(100, share)) + ROUNDING) or nil,
    done = done,
    total = total,
    message = message,
  }
end

--- Reads what a worker without `returns` logs: "29 of 100 (29%): message", or any part of that.
---@param text string
---@return synapsys.server.Progress
function progress.from_line(text)
  local amounts, message = text:match("^(.-): (.*)$")
  amounts = amounts or text
  local percent = amounts:match("([%d.]+)%%%)?$")
  local count = amounts:gsub(" ?%(?[%d.]+%%%)?$", "")
  local done, total = count:match("^(%S+) of (%S+)$")
  done = done or count
  if (tonumber(done) and tonumber(total or "0")) or (percent and count == "") then
    return progress.new(done ~= "" and done or nil, total, percent, message)
  end
  return progress.new(nil, nil, nil, text)
end

return progress
