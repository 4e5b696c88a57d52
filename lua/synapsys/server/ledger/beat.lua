--- Reads a heartbeat as strictly as Core does: a value of the wrong JSON type rejects the whole
--- beat, while an entry that is well typed but unusable is skipped.
local json = require("synapsys.json")

local beat = {}

beat.MOST_PROCESSES = 32765

local TYPES = { endless = true, progressive = true }
local STATES = { idle = true, running = true, stopping = true, failed = true }
local SOURCES = { stdout = true, stderr = true }
local LEVELS = { info = true, error = true }

local BEAT_FIELDS = {
  workerName = "a string",
  framework = "a string",
  host = "a string",
  heartbeatInterval = "an int64",
  processes = "an array",
  logs = "an array",
}
local PROCESS_FIELDS = {
  name = "a string",
  type = "a string",
  currentState = "a string",
  ackToken = "an int64",
  runId = "an int64",
}
local LINE_FIELDS = {
  processName = "a string",
  runId = "an int64",
  sequence = "an int64",
  timestamp = "a string",
  source = "a string",
  level = "a string",
  message = "a string",
}

local WIDE_SPACES = {
  "\194[\133\160]",
  "\225\154\128",
  "\226\128[\128-\138\168\169\175]",
  "\226\129\159",
  "\227\128\128",
}

---@alias synapsys.server.Int64 integer|table a `json.number` where the VM's numbers fall short

---@class synapsys.server.Report one process, as its worker sees it
---@field name string
---@field type string
---@field currentState string
---@field ackToken synapsys.server.Int64
---@field runId? synapsys.server.Int64

---@class synapsys.server.Line
---@field processName string
---@field runId synapsys.server.Int64
---@field sequence integer
---@field timestamp string
---@field source string
---@field level string
---@field message string

---@class synapsys.server.Beat
---@field workerName string
---@field framework string
---@field host? string
---@field heartbeatInterval synapsys.server.Int64
---@field processes synapsys.server.Report[]
---@field logs synapsys.server.Line[]

--- An int64's digits, on any VM.
---@param value synapsys.server.Int64
---@return string
function beat.digits(value)
  return type(value) == "number" and ("%d"):format(value) or tostring(value)
end

--- An int64 as a number to compare, rounded where the VM must.
---@param value synapsys.server.Int64
---@return number
function beat.magnitude(value)
  return type(value) == "number" and value or assert(tonumber(tostring(value)))
end

-- LuaJIT has one kind of number, so it cannot tell 5.0 from 5.
local number_kind = math.type
  or function(number)
    return number % 1 == 0 and math.abs(number) <= 2 ^ 53 and "integer" or "float"
  end

local IS = {
  ["a string"] = function(value)
    return type(value) == "string"
  end,
  ["an array"] = function(value)
    return json.type(value) == "array"
  end,
  ["an int64"] = function(value)
    if type(value) == "number" then
      return number_kind(value) == "integer"
    elseif json.type(value) ~= "number" then
      return false
    end
    local sign, digits = tostring(value):match("^(-?)(%d+)$")
    local most = sign == "" and "9223372036854775807" or "9223372036854775808"
    return #digits < #most or (#digits == #most and digits <= most)
  end,
}

---@param text string?
---@return boolean
local function is_blank(text)
  if not text or text:find("[!-~]") then
    return not text
  end
  for _, space in ipairs(WIDE_SPACES) do
    text = text:gsub(space, "")
  end
  return not text:find("%S")
end

---@param text string?
---@return boolean
local function is_timestamp(text)
  local rest = text and text:match("^%d%d%d%d%-[01]%d%-[0-3]%dT[0-2]%d:[0-5]%d:[0-5]%d(.*)$")
  local zone = rest and (rest:match("^%.%d+(.*)$") or rest) or ""
  return zone == "Z" or zone:find("^[+-]%d%d:%d%d$") ~= nil
end

--- Drops an object's nulls, and says which of its fields has the wrong type, if any.
---@param object any
---@param fields table<string, string>
---@return string? problem
local function type_problem(object, fields)
  if json.type(object) ~= "object" then
    return " must be an object"
  end
  for name, expected in pairs(fields) do
    local value = object[name]
    if value == json.null then
      object[name] = nil
    elseif value ~= nil and not IS[expected](value) then
      return "." .. name .. " must be " .. expected
    end
  end
end

---@param report synapsys.server.Report
---@return boolean
local function is_usable_report(report)
  report.ackToken = report.ackToken or 0
  return not is_blank(report.name)
    and TYPES[report.type]
    and STATES[report.currentState]
    and beat.magnitude(report.ackToken) >= 0
end

---@param line synapsys.server.Line
---@return boolean
local function is_usable_line(line)
  return line.runId ~= nil
    and type(line.sequence) == "number"
    and line.sequence >= 1
    and SOURCES[line.source]
    and LEVELS[line.level]
    and is_timestamp(line.timestamp)
    and not is_blank(line.message)
end

---@param entries table[]?
---@param name string
---@param fields table<string, string>
---@param is_usable fun(entry: table): boolean
---@return table[]? usable
---@return string? problem
local function usable_entries(entries, name, fields, is_usable)
  local usable = {}
  for index, entry in ipairs(entries or {}) do
    local problem = entry ~= json.null and type_problem(entry, fields)
    if problem then
      return nil, ("%s[%d]%s"):format(name, index - 1, problem)
    elseif entry ~= json.null and is_usable(entry) then
      usable[#usable + 1] = entry
    end
  end
  return usable
end

---@param body any
---@return string? problem
local function envelope_problem(body)
  local problem = type_problem(body, BEAT_FIELDS)
  if problem then
    return "the heartbeat" .. problem
  elseif is_blank(body.workerName) then
    return "workerName is required"
  elseif is_blank(body.framework) then
    return "framework is required"
  elseif beat.magnitude(body.heartbeatInterval or 0) < 1 then
    return "heartbeatInterval must be a positive number of seconds"
  elseif #(body.processes or {}) > beat.MOST_PROCESSES then
    return ("a worker may have at most %d processes"):format(beat.MOST_PROCESSES)
  end
end

---@param text string
---@return synapsys.server.Beat?
---@return string? problem
function beat.read(text)
  local body, problem = json.decode(text)
  problem = problem and "the body is not JSON: " .. problem or envelope_problem(body)
  if problem then
    return nil, problem
  end
  local reported = body.processes and body.processes[1]
  body.processes, problem =
    usable_entries(body.processes, "processes", PROCESS_FIELDS, is_usable_report)
  if problem or (reported and not body.processes[1]) then
    return nil, problem or "no process has a name, a known type and a known currentState"
  end
  body.logs, problem = usable_entries(body.logs, "logs", LINE_FIELDS, is_usable_line)
  return not problem and body or nil, problem
end

return beat
