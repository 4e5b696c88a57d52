--- The replies to one command: any number of progress messages, then one result or error.
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")
local secrets = require("synapsys.base.secrets")
local types = require("synapsys.options.types")

---@class synapsys.cheetah.Reply
---@field package _client synapsys.cheetah.Client
---@field package _refers_to { command_id: string }
---@field package _stream string
---@field package _seq integer
---@field _ended boolean
local Reply = {}
Reply.__index = Reply

local LONGEST_ERROR_TEXT = 16384
local OTHER_FIELD = { limit = LONGEST_ERROR_TEXT }

--- Why a value cannot be a payload, judged without looking inside it.
---@param payload any
---@return string?
function Reply.payload_problem(payload)
  local kind = json.type(payload)
  if payload == nil or kind == "object" or kind == "null" then
    return nil
  end
  local found = kind == "array" and "an array" or "a " .. type(payload)
  return "a payload must be a table with string keys, not " .. found
end

---@param client synapsys.cheetah.Client
---@param command_id string
---@param stream string
---@return synapsys.cheetah.Reply
function Reply.new(client, command_id, stream)
  return setmetatable({
    _client = client,
    _refers_to = { command_id = command_id },
    _stream = stream,
    _seq = 0,
    _ended = false,
  }, Reply)
end

--- A message that is not queued takes no position, so a terminal one can be tried again.
---@param kind "progress"|"result"|"error"
---@param payload any
---@param role? synapsys.cheetah.Role of progress
---@return true? queued
---@return string? problem
---@return boolean? unencodable
function Reply:_send(kind, payload, role)
  if self._ended then
    errors.misuse("command %s already has its result or error", self._refers_to.command_id)
  end
  local problem = Reply.payload_problem(payload)
  if problem then
    return nil, problem, true
  end
  local queued, unencodable
  queued, problem, unencodable = self._client:_send({
    kind = kind,
    stream_key = self._stream,
    refers_to = self._refers_to,
    seq = self._seq + 1,
    payload = payload,
  }, self._stream, role or "last")
  if queued then
    self._seq, self._ended = self._seq + 1, kind ~= "progress"
  end
  return queued, problem, unencodable
end

--- An error must get through whatever bytes its text holds. Cutting it must not leave half a token.
---@param text string
---@return string
local function sendable(text)
  text = secrets.conceal(text):sub(1, LONGEST_ERROR_TEXT)
  return (json.decode(json.encode(text, { repair = true }) or '"?"'))
end

--- Sends the error, without its details if those have no JSON form.
---@param code string
---@param message string
---@param details? table
---@return true? queued
---@return string? problem
function Reply:_fail(code, message, details)
  local payload = { code = sendable(code), message = sendable(message), details = details }
  local queued, problem, unencodable = self:_send("error", payload)
  if unencodable then
    payload.details, payload.message = nil, sendable(payload.message:sub(1, 200))
    queued, problem = self:_send("error", payload)
  end
  return queued, problem
end

--- Sends the value as the result, or `invalid_result_payload` if it cannot be one.
---@param value any
---@return true? queued
---@return string? problem
function Reply:_succeed(value)
  local queued, problem, unencodable = self:_send("result", value)
  if unencodable then
    return self:_fail("invalid_result_payload", problem or "")
  end
  return queued, problem
end

--- An error table's own details, and beside them each field that has no other place.
---@param err table
---@param code? string
---@return table?
local function details_of(err, code)
  local details, own = {}, rawget(err, "details")
  local has_own = json.type(own) == "object"
  local placed =
    { code = code, details = has_own, message = type(rawget(err, "message")) == "string" }
  for name, value in native.next, err do
    if type(name) == "string" and not placed[name] and json.encode(value, OTHER_FIELD) then
      details[name] = value
    end
  end
  for name, value in native.next, has_own and own or {} do
    details[name] = value
  end
  return (has_own or next(details)) and details or nil
end

--- Sends what was raised or returned as an error. A table may name its own code and details.
---@param err any
---@param usual_code? string "failed"
---@return true? queued
---@return string? problem
function Reply:_fail_with(err, usual_code)
  local fields = type(err) == "table" and err or {}
  local code, message = rawget(fields, "code"), rawget(fields, "message")
  code = type(code) == "string" and code:find("%S") and code or nil
  if type(message) == "string" then -- without the other fields, which a log would add
    local meta = getmetatable(err)
    err = type(meta) == "table" and rawget(meta, "__tostring") and err or message
  end
  return self:_fail(code or usual_code or "failed", errors.describe(err), details_of(fields, code))
end

--- Queues a progress message. In a full queue, the oldest progress gives way first.
---@param payload? table
---@return true? queued
---@return string? problem
function Reply:progress(payload)
  return self._client:_conclude("reply:progress", self:_send("progress", payload, "expendable"))
end

--- Queues the result, which ends the command.
---@param payload? table
---@return true? queued
---@return string? problem
function Reply:result(payload)
  return self._client:_conclude("reply:result", self:_send("result", payload))
end

--- Queues an error, which ends the command.
---@param code string
---@param message string
---@param details? table
---@return true? queued
---@return string? problem
function Reply:error(code, message, details)
  if
    type(code) ~= "string"
    or type(message) ~= "string"
    or not (code:find("%S") and message:find("%S"))
  then
    errors.misuse("reply:error needs a code and a message, neither of them blank")
  elseif details ~= nil and json.type(details) ~= "object" then
    errors.misuse("reply:error's details must be a table with string keys")
  end
  local payload = { code = sendable(code), message = sendable(message), details = details }
  return self._client:_conclude("reply:error", self:_send("error", payload))
end

--- Calls the handler once, and queues its outcome as the result or the error.
---@param handler function
---@param ... any the handler's arguments
---@return true? queued
---@return string? problem
function Reply:run(handler, ...)
  schema.check(types.callback, handler, "reply:run's handler")
  if self._ended then
    errors.misuse("command %s already has its result or error", self._refers_to.command_id)
  end
  local ok, first, second = pcall(handler, ...)
  if not ok and errors.is_cancellation(first) then
    if not self._ended then
      self:_fail("stopped", tostring(first))
    end
    error(first, 0)
  elseif self._ended then
    -- The handler has answered by itself, so a failure can only go to the caller.
    return ok or nil, not ok and errors.describe(first) or nil
  elseif not ok then
    return self._client:_conclude("reply:run", self:_fail_with(first))
  elseif errors.is_returned_failure(first, second) then
    return self._client:_conclude("reply:run", self:_fail_with(second))
  end
  return self._client:_conclude("reply:run", self:_succeed(first))
end

return Reply
