--- A Cheetah client. Calls queue and return; a native thread posts and retries.
local Delivery = require("synapsys.cheetah.delivery")
local Log = require("synapsys.runtime.log")
local Reply = require("synapsys.cheetah.reply")
local Reporter = require("synapsys.cheetah.reporter")
local Returns = require("synapsys.cheetah.returns")
local connection = require("synapsys.options.connection")
local contract = require("synapsys.cheetah.contract")
local current = require("synapsys.runtime.current")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

---@class synapsys.cheetah.Options: synapsys.ConnectionOptions
---@field url string where messages are posted
---@field token? string
---@field client_id string
---@field instance_id? string default: a fresh random id
---@field on_error? fun(message: string, refusal: synapsys.cheetah.Refusal) default: log it
---@field queue_bytes? integer default 16 MiB
---@field max_message_bytes? integer default 1 MiB
---@field logger? synapsys.Logger default: stderr

---@alias synapsys.cheetah.Trigger
---| "connect"
---| "disconnect"
---| "event"
---| "config_change"
---| "periodic"
---| "command"
---| "manual"

---@class synapsys.cheetah.ReportOptions
---@field event_type? string
---@field in_response_to? string
---@field trace_id? string
---@field context_epoch? string at most 128 bytes

---@class synapsys.cheetah.Client
---@field client_id string
---@field instance_id string
---@field _delivery synapsys.cheetah.Delivery
local Client = {}
Client.__index = Client

local DEFAULT_FLUSH = 10
local LONGEST_KEY = 512

--- Ids and streams come from the other end, and go back exactly as they came.
---@param longest integer
---@return synapsys.Type
local function exact_text(longest)
  local expected = "UTF-8 text of 1 to " .. longest .. " bytes"
  return function(value)
    local fits = type(value) == "string" and #value <= longest and value:find("%S")
    return fits and native.is_utf8(value) and value or nil, expected
  end
end

local KEY = exact_text(LONGEST_KEY)
local TRIGGER = types.word(contract.TRIGGERS)

local FIELDS = connection.with_fields({
  { "url", types.endpoint, secret = true, required = true },
  { "token", types.token, secret = true },
  { "client_id", types.name, required = true },
  { "instance_id", types.name },
  { "on_error", types.callback },
  { "queue_bytes", types.integer(1024, 2147483647), default = 16777216 },
  { "max_message_bytes", types.integer(1024, 2147483647), default = 1048576 },
  { "logger", types.logger },
})

---@type synapsys.Field[]
local REPORT_FIELDS = {
  { "event_type", KEY, verbatim = true },
  { "in_response_to", KEY, verbatim = true },
  { "trace_id", KEY, verbatim = true },
  { "context_epoch", exact_text(contract.LONGEST_EPOCH), verbatim = true },
}

---@param options synapsys.cheetah.Options
---@return synapsys.cheetah.Client
function Client.new(options)
  local values = schema.read(FIELDS, options, "cheetah.client")
  connection.check(values)
  local log = Log.new("info", values.logger)
  if values.token and connection.is_exposed(values.url) then
    log:write("warn", "the Cheetah url uses http, so the token crosses the network in the clear")
  end
  return setmetatable({
    client_id = values.client_id,
    instance_id = values.instance_id or native.random_id(),
    _delivery = Delivery.new(values, log),
  }, Client)
end

--- Queues a message from this client.
---@param message table
---@param stream string
---@param role? synapsys.cheetah.Role
---@return true? queued
---@return string? problem
---@return boolean? unencodable
function Client:_send(message, stream, role)
  message.client_id, message.instance_id = self.client_id, self.instance_id
  return self._delivery:send(message, stream, role)
end

--- Ends a public call: raises if the caller's value had no JSON form.
---@param method string
---@param queued true?
---@param problem string?
---@param unencodable boolean?
---@return true? queued
---@return string? problem
function Client:_conclude(method, queued, problem, unencodable)
  if unencodable then
    errors.misuse("%s cannot send that: %s", method, problem)
  end
  self._delivery:collect_refusals()
  return queued, problem
end

--- Begins the chain of replies to one command.
---@param command_id string
---@param stream string the suffix that the command named
---@return synapsys.cheetah.Reply
function Client:command(command_id, stream)
  return Reply.new(
    self,
    schema.check(KEY, command_id, "client:command's command id"),
    schema.check(KEY, stream, "client:command's stream")
  )
end

---@param self synapsys.cheetah.Client
---@param kind "event"|"telemetry"
local function announce(self, kind, stream, payload)
  local method = "client:" .. kind
  schema.check(KEY, stream, method .. "'s stream")
  local problem = Reply.payload_problem(payload)
  if problem then
    errors.misuse("%s cannot send that: %s", method, problem)
  end
  local message = { kind = kind, stream_key = stream, payload = payload }
  return self:_conclude(method, self:_send(message, stream))
end

--- Queues an event that answers no command.
---@param stream string
---@param payload? table
---@return true? queued
---@return string? problem
function Client:event(stream, payload)
  return announce(self, "event", stream, payload)
end

--- Queues a measurement.
---@param stream string
---@param payload? table
---@return true? queued
---@return string? problem
function Client:telemetry(stream, payload)
  return announce(self, "telemetry", stream, payload)
end

---@param trigger synapsys.cheetah.Trigger
---@param state table
---@param message table the optional fields
---@param is_change? boolean it may give way to a newer report
function Client:_report(trigger, state, message, is_change)
  message.type, message.trigger, message.state = "state_report", trigger, state
  return self:_send(message, self.client_id .. contract.REPORTS, is_change and "latest" or "last")
end

--- Queues a complete snapshot of this runtime's state.
---@param trigger synapsys.cheetah.Trigger
---@param state table
---@param options? synapsys.cheetah.ReportOptions
---@return true? queued
---@return string? problem
function Client:report(trigger, state, options)
  trigger = schema.check(TRIGGER, trigger, "client:report's trigger")
  if json.type(state) ~= "object" then
    errors.misuse("client:report's state must be a table with string keys")
  end
  local message = schema.read(REPORT_FIELDS, options, "client:report")
  return self:_conclude("client:report", self:_report(trigger, state, message))
end

--- Waits for what is queued now. Fails if that takes too long, or if the node has refused a
--- message since the last flush. Yields inside a body or nginx, and blocks elsewhere.
---@param timeout? synapsys.Duration default 10 s
---@return true? ok
---@return string? problem
function Client:flush(timeout)
  return self._delivery:flush(duration.check(timeout or DEFAULT_FLUSH, "client:flush's timeout"))
end

--- Flushes, then ends the thread and gives up on what is left. Safe to repeat. Stopping the body
--- that calls it does not cut it short.
---@param timeout? synapsys.Duration default 10 s
---@return true? ok
---@return string? problem
function Client:close(timeout)
  if self._delivery.closed then
    return true
  end
  local task = current.find()
  local flushed, problem
  if task then
    flushed, problem = task:shield(self.flush, self, timeout)
  else
    flushed, problem = self:flush(timeout)
  end
  self._delivery:close()
  return flushed, problem
end

function Client:__close()
  assert(self:close())
end

--- How many messages are queued, delivered, dropped and refused.
---@return synapsys.cheetah.Counts
function Client:status()
  self._delivery:collect_refusals()
  return self._delivery:counts()
end

--- For the worker option `returns`.
---@param services synapsys.RunServices
---@param processes synapsys.Process[]
---@return synapsys.Returns
function Client:_serve(services, processes)
  return Returns.new(self, services.log, Reporter.new(self, services, processes))
end

return Client
