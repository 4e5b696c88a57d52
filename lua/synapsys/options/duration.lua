--- Durations: a number of seconds, or a string with units such as "250ms" or "1m30s".
local schema = require("synapsys.options.schema")

local duration = {}

local WITH_UNITS = 'a duration with units, such as "250ms" or "1m30s"'
local LONGEST_TEXT = 64
local MOST_REMEMBERED = 64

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

-- Bodies pass the same few texts again and again.
local parsed, parsed_count = {}, 0

--- How to write a number, whether seconds or milliseconds were meant.
---@param number string
---@return string
function duration.spellings(number)
  return ('written with a unit: "%ss" for seconds, or "%sms" for milliseconds'):format(
    number,
    number
  )
end

--- The type of a duration, which gives its seconds.
---@type synapsys.Type
function duration.seconds(value)
  if type(value) == "number" then
    if value >= 0 then
      return value
    end
    return nil, "zero or more seconds"
  elseif parsed[value] then
    return parsed[value]
  elseif type(value) ~= "string" then
    return nil, "a number of seconds, or " .. WITH_UNITS
  elseif #value > LONGEST_TEXT then
    return nil, WITH_UNITS
  end
  local seconds = parse(value)
  if not seconds then
    local number = value:match("^%s*(%d*%.?%d+)%s*$")
    return nil, number and duration.spellings(number) or WITH_UNITS
  elseif parsed_count == MOST_REMEMBERED then
    parsed, parsed_count = {}, 0
  end
  parsed[value], parsed_count = seconds, parsed_count + 1
  return seconds
end

--- Returns the seconds, or raises.
---@param value any
---@param what string how the message names the argument
---@return number
function duration.check(value, what)
  return parsed[value]
    or type(value) == "number" and value >= 0 and value
    or schema.check(duration.seconds, value, what, true)
end

return duration
