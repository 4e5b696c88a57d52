--- The errors that the SDK raises, and the text of those that bodies raise.
local json = require("synapsys.json")

local errors = {}

--- Raises for a mistake in the calling program.
---@param format string
---@param ... any
function errors.misuse(format, ...)
  error("[Synapsys] " .. string.format(format, ...), 0)
end

local cancellation_mt = {
  __tostring = function(cancellation)
    return "[Synapsys] the run was cancelled by a " .. cancellation.reason
  end,
}

-- So that `"failed: " .. err` in code that expects strings does not turn a stop into a failure.
function cancellation_mt.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---@param reason synapsys.StopReason
---@return table
function errors.cancellation(reason)
  return setmetatable({ reason = reason }, cancellation_mt)
end

---@param value any
---@return boolean
function errors.is_cancellation(value)
  return rawequal(getmetatable(value), cancellation_mt)
end

---@param value any
---@return string
local function describe(value)
  local meta = getmetatable(value)
  if type(value) == "table" and not (type(meta) == "table" and rawget(meta, "__tostring")) then
    local message = rawget(value, "message")
    return type(message) == "string" and message
      or json.encode(value, { limit = 4096, repair = true })
      or tostring(value)
  end
  return tostring(value)
end

--- Text for any value that was raised or returned as an error. Never raises, and is never blank.
---@param value any
---@return string
function errors.describe(value)
  local described, text = pcall(describe, value)
  if described and type(text) == "string" and value ~= nil and text:find("%S") then
    return text
  end
  return "an error with no message (a " .. type(value) .. " value)"
end

--- The error's text and the stack, down to where the SDK called the user's function.
---@param value any
---@param thread? thread one that is suspended; by default the caller's
---@return string
function errors.trace(value, thread)
  local stack = thread and debug.traceback(thread, "", 0) or debug.traceback("", 3)
  return errors.describe(value) .. (stack:match("^(.*)\n[^\n]*'xpcall'") or stack)
end

--- Whether a function's first two results are Lua's other way to fail: `nil, err` or `false, err`.
---@param first any
---@param second any
---@return boolean
function errors.is_returned_failure(first, second)
  return not first and second ~= nil
end

return errors
