--- Durations: a number of seconds, or a string with units such as "250ms" or "1m30s".
local errors = require("synapsys.base.errors")

local duration = {}

local EXPECTED = 'a number of seconds or a duration with units, such as "250ms" or "1m30s"'
local LONGEST_TEXT = 64

local UNITS = {}
for names, seconds in pairs({
  ["ns"] = 1e-9,
  ["us µs"] = 1e-6,
  ["ms millisecond milliseconds"] = 1e-3,
  ["s sec secs second seconds"] = 1,
  ["m min mins minute minutes"] = 60,
  ["h hr hrs hour hours"] = 3600,
  ["d day days"] = 86400,
}) do
  for name in names:gmatch("[^ ]+") do
    UNITS[name] = seconds
  end
end

---@param text string
---@return number?
local function parse(text)
  local total, position = nil, 1
  while position <= #text do
    -- The fraction is read apart because tonumber follows the host's locale.
    local whole, fraction, unit, after =
      text:match("^%s*(%d*)(%.?%d*)%s*([^%d%s.]+)%s*()", position)
    local scale = unit and UNITS[unit:lower()]
    local digits = scale and tonumber(whole .. fraction:sub(2))
    if not digits then
      return nil
    end
    local divisor = 10 ^ math.max(#fraction - 1, 0)
    total = (total or 0)
      + (scale < 1 and digits / (divisor * math.floor(1 / scale + 0.5)) or digits / divisor * scale)
    position = after
  end
  return total
end

local last_text, last_seconds

---@param value any
---@return number? seconds
---@return string? expected what the value should have been
function duration.seconds(value)
  if type(value) == "number" then
    if value >= 0 then
      return value
    end
    return nil, "zero or more seconds"
  end
  if type(value) == "string" and value ~= last_text then
    last_text, last_seconds = value, #value <= LONGEST_TEXT and parse(value) or nil
  end
  if type(value) == "string" and last_seconds then
    return last_seconds
  end
  return nil, EXPECTED
end

--- The same, but raises.
---@param value any
---@param what string how the message names the argument
---@return number
function duration.check(value, what)
  local seconds, expected = duration.seconds(value)
  if not seconds then
    local shown = type(value) == "string" and string.format("%q", value) or tostring(value)
    errors.misuse("%s must be %s; got %s", what, expected, shown)
  end
  return seconds --[[@as number]]
end

return duration
