-- Any text as a duration: it is refused with a message, or means what a naive reading says.
local duration = require("synapsys.options.duration")

local UNITS =
  { ns = 1e-9, us = 1e-6, ["µs"] = 1e-6, ms = 1e-3, s = 1, m = 60, h = 3600, d = 86400 }
for word, unit in pairs({
  millisecond = "ms",
  sec = "s",
  second = "s",
  min = "m",
  minute = "m",
  hr = "h",
  hour = "h",
  day = "d",
}) do
  UNITS[word], UNITS[word .. "s"] = UNITS[unit], UNITS[unit]
end

local function naive(text)
  local total, sound = nil, true
  local rest = text:gsub("([%d.]+)%s*([^%d.%s]+)", function(number, word)
    local amount, unit = tonumber(number .. "e0"), UNITS[word:lower()]
    sound = sound and amount and unit
    total = sound and (total or 0) + amount * unit
    return ""
  end)
  return #text <= 64 and not rest:find("%S") and total or nil
end

local function check(text)
  local seconds, expected = duration.seconds(text), naive(text)
  assert(not seconds == not expected, "it is accepted exactly if it is well formed")
  assert(not seconds or math.abs(seconds - expected) <= expected * 1e-12, "it has the right value")
  local accepted, result = pcall(duration.check, text, "it")
  assert(accepted and result == seconds or not seconds and result:find("^%[Synapsys%] it must be"))
end

return check, true
