--- The errors that the SDK raises, and the text of those that bodies raise.
local json = require("synapsys.json")
local native = require("synapsys.native")

local errors = {}

--- Raises for a mistake in the calling program.
---@param format string
---@param ... any
function errors.misuse(format, ...)
  error("[Synapsys] " .. string.format(format, ...), 0)
end

---@param method string
function errors.cannot_wait(method)
  errors.misuse(
    "%s cannot wait here: it is inside a nested coroutine, or a callback from C such as "
      .. "table.sort's or require's; call it from the body itself",
    method
  )
end

---@alias synapsys.StopReason "stop"|"shutdown"
---@alias synapsys.CancelReason synapsys.StopReason|"timeout"|"cancel"

---@class synapsys.Cancellation
---@field reason synapsys.CancelReason
---@field seen boolean some code has been told of it

local CANCELLATIONS = {
  stop = "the run was cancelled by a stop",
  shutdown = "the run was cancelled by a shutdown",
  timeout = "the work was cancelled by a timeout",
  cancel = "the task was cancelled",
}

local cancellation_mt = {
  __tostring = function(cancellation)
    return "[Synapsys] " .. CANCELLATIONS[cancellation.reason]
  end,
}

-- So that `"failed: " .. err` in code that expects strings does not turn a stop into a failure.
function cancellation_mt.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---@param reason synapsys.CancelReason
---@return synapsys.Cancellation
function errors.cancellation(reason)
  return setmetatable({ reason = reason, seen = false }, cancellation_mt)
end

---@param value any
---@return boolean
function errors.is_cancellation(value)
  return rawequal(getmetatable(value), cancellation_mt)
end

local FOR_READING = { limit = 4096, repair = true }
local MOST_FIELDS = 32

--- Field by field, so that one which has no JSON form does not hide the others.
---@param value table
---@param left_out? string
---@return string
local function list_fields(value, left_out)
  local fields = {}
  for key, field in native.next, value do
    if key ~= left_out then
      local text = json.encode(field, FOR_READING) or tostring(field):sub(1, FOR_READING.limit)
      fields[#fields + 1] = tostring(key) .. " = " .. text
    end
    if #fields > MOST_FIELDS then
      fields[#fields] = "…"
      break
    end
  end
  table.sort(fields)
  return table.concat(fields, ", ")
end

---@param value any
---@return string
local function describe(value)
  local meta = getmetatable(value)
  if type(value) ~= "table" or (type(meta) == "table" and rawget(meta, "__tostring")) then
    return tostring(value)
  end
  local message = rawget(value, "message")
  if type(message) ~= "string" then
    return json.encode(value, FOR_READING) or ("{ " .. list_fields(value) .. " }")
  end
  local listed, others = pcall(list_fields, value, "message")
  return listed and others ~= "" and ("%s (%s)"):format(message, others) or message
end

--- Text for any value that was raised or returned as an error. Never raises, and is never blank.
---@param value any
---@return string
function errors.describe(value)
  local described, text = true, value
  if type(value) ~= "string" then -- after a stack overflow there may be no room for the call
    described, text = pcall(describe, value)
  end
  if described and type(text) == "string" and value ~= nil and text:find("%S") then
    return text
  end
  return "an error with no message (a " .. type(value) .. " value)"
end

--- The stack, down to where the SDK called the user's function.
---@param thread thread
---@param level integer
---@return string
local function stack_of(thread, level)
  local stack = "\n" .. native.traceback(thread, level)
  stack = stack:match("^(.*)\n[^\n]*'xpcall'") or stack
  return (stack:gsub("\n\t%(%.%.%.tail calls%.%.%.%)$", ""))
end

--- The error's text and the stack.
---@param value any
---@param thread? thread one that is suspended; by default the message handler's
---@return string
function errors.trace(value, thread)
  return errors.describe(value) .. stack_of(thread or coroutine.running(), thread and 0 or 4)
end

--- The lines of the stack above the calling function, to go on a trace from an inner coroutine.
---@return string
function errors.callers()
  return (stack_of(coroutine.running(), 4):gsub("^\nstack traceback:", ""))
end

--- A length of time as a message gives it.
---@param seconds number
---@return string
function errors.span(seconds)
  if seconds < 0.9995 then
    return ("%.3g ms"):format(seconds * 1000)
  end
  return (seconds < 100 and "%.3g s" or "%.0f s"):format(seconds)
end

--- Takes what `pcall` gave, and returns or raises as the function did.
---@param ok boolean
---@param ... any
---@return any ...
function errors.rethrow(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

--- Whether a function's first two results are Lua's other way to fail: `nil, err` or `false, err`.
---@param first any
---@param second any
---@return boolean
function errors.is_returned_failure(first, second)
  return not first and second ~= nil
end

return errors
