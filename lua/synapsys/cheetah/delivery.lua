--- A client's queue: encodes each message once, and reports the ones that the node refuses.
local connection = require("synapsys.options.connection")
local contract = require("synapsys.cheetah.contract")
local current = require("synapsys.runtime.current")
local entries = require("synapsys.base.entries")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")
local native = require("synapsys.native")
local patience = require("synapsys.runtime.patience")
local secrets = require("synapsys.base.secrets")

---@class synapsys.cheetah.Refusal
---@field status integer
---@field code? string the node's
---@field message_id string
---@field kind string
---@field command_id? string
---@field text string the message as it was sent

---@alias synapsys.cheetah.Role
---| "essential" # is never dropped
---| "expendable" # gives way in a full queue
---| "latest" # expendable, and while unsent gives way to its stream's next latest or last message
---| "last" # essential

---@class synapsys.cheetah.Counts
---@field queued integer
---@field delivered integer
---@field dropped integer progress that gave way
---@field refused integer
---@field last_error? string why the message being retried has not got through

---@class synapsys.cheetah.Delivery
---@field closed boolean
---@field destination fun(): string, table, integer a function, so that a dump shows no token
---@field outbox any
---@field private log synapsys.Log
---@field private on_error? function
---@field encoding synapsys.json.Options
---@field private id_prefix string
---@field private last_id integer
---@field private refused integer
---@field private resent_through integer the serial number of the latest outcome that was moved
---@field private unreported? { count: integer, first: string } refusals since the last flush
---@field private in_outage? boolean
---@field private final_counts? synapsys.cheetah.Counts
local Delivery = {}
Delivery.__index = Delivery

-- A moved outcome's position is the time in milliseconds, which no count of replies reaches.
local MOVED_POSITIONS = 1e12

---@param values table<string, any>
---@param log synapsys.Log
---@return synapsys.cheetah.Delivery
function Delivery.new(values, log)
  return setmetatable({
    destination = function()
      return values.url, connection.http_options(values, values.token), values.queue_bytes
    end,
    log = log,
    on_error = values.on_error,
    encoding = { limit = values.max_message_bytes },
    id_prefix = native.random_id() .. "-",
    last_id = 0,
    refused = 0,
    resent_through = 0,
    closed = false,
  }, Delivery)
end

--- Calls a function that sends something, where nobody can be handed a failure, and logs that.
---@param log synapsys.Log
---@param what string
---@param send function
function Delivery.attempt(log, what, send, ...)
  local called, queued, problem = pcall(send, ...)
  if not (called and queued) then
    local reason = errors.describe(called and problem or queued):gsub("^%[Synapsys%] ", "")
    log:write("error", ("%s did not go to Cheetah: %s"):format(what, reason))
  end
end

---@private
---@return any outbox
function Delivery:live_outbox()
  return self.outbox and self.outbox:is_open() and self.outbox
end

--- A forked child gets a thread and message ids of its own, and leaves the queue to its parent.
---@return any outbox
---@return string? problem
function Delivery:open()
  if self.closed then
    errors.misuse("the Cheetah client is closed")
  end
  local outbox, problem = self:live_outbox(), nil
  if not outbox then
    outbox, problem = native.outbox(self.destination())
    self.outbox, self.id_prefix = outbox, native.random_id() .. "-"
    self.resent_through = 0
  end
  return outbox, problem
end

--- A command that is run again, as after a restart, counts its replies from 1 again, so its
--- outcome may find its position taken. It is then sent once more, from a free one.
---@private
---@param sent table
---@return boolean moved
function Delivery:move_outcome(sent)
  if not contract.TERMINAL[sent.kind] or sent.seq >= MOVED_POSITIONS then
    return false
  end
  local moved = { seq = math.max(native.wall_ms(), MOVED_POSITIONS) }
  for name, value in entries(sent) do
    moved[name] = moved[name] or value
  end
  local queued = self:send(moved, sent.stream_key, "essential")
  self.resent_through = queued and self.outbox:counts() or self.resent_through
  return queued or false
end

---@private
---@param text string
---@param status integer
---@param reply_text string
function Delivery:report_refusal(text, status, reply_text)
  local sent, reply = assert(json.decode(text)), json.decode(reply_text)
  reply = json.type(reply) == "object" and reply or {}
  if reply.code == "sequence_conflict" and self:move_outcome(sent) then
    return
  end
  ---@type synapsys.cheetah.Refusal
  local refusal = {
    status = status,
    code = type(reply.code) == "string" and secrets.conceal(reply.code) or nil,
    message_id = sent.message_id,
    kind = sent.kind or sent.type,
    command_id = sent.refers_to and sent.refers_to.command_id,
    text = text,
  }
  local message = secrets.conceal(
    ("Cheetah refused the %s%s with HTTP %d%s%s"):format(
      refusal.kind,
      refusal.command_id and " of command " .. refusal.command_id or "",
      status,
      refusal.code and " " .. refusal.code or "",
      type(reply.message) == "string" and ": " .. reply.message or ""
    )
  )
  self.refused = self.refused + 1
  self.unreported = self.unreported or { count = 0, first = message }
  self.unreported.count = self.unreported.count + 1
  if not self.on_error then
    return self.log:write("error", message)
  end
  local ok, problem = current.pcall_muted(self.on_error, "[Synapsys] " .. message, refusal)
  if not ok then
    self.log:write("error", message .. " (on_error failed: " .. errors.describe(problem) .. ")")
  end
end

---@private
---@param changed boolean
---@param cause? string
function Delivery:report_outage(changed, cause)
  if not changed then
    return
  end
  local was_out = self.in_outage
  self.in_outage = cause ~= nil
  if cause then
    self.log:write("warn", ("delivery to Cheetah failed (%s); it is being retried"):format(cause))
  elseif was_out then
    self.log:write("info", "delivery to Cheetah restored")
  end
end

function Delivery:collect_refusals()
  while self:live_outbox() do
    local text, status, reply = self.outbox:next_refused()
    if not text then
      break
    end
    self:report_refusal(text, status, reply)
  end
  if self:live_outbox() then
    self:report_outage(self.outbox:next_outage())
  end
end

---@param value any decoded JSON, which is left as it is
---@return any
local function masked(value)
  local kind = json.type(value)
  if kind ~= "object" and kind ~= "array" then
    return kind == "string" and secrets.conceal(value) or value
  end
  local copy = kind == "array" and json.array() or {}
  for key, item in entries(value) do
    copy[masked(key)] = masked(item)
  end
  return copy
end

--- Writes a message with no credential of the SDK's in what it carries. Masking the text itself
--- would be quicker, but a token that looks like a number or a field's name would break it.
---@private
---@param message table
---@return string? text
---@return string? problem
function Delivery:encode(message)
  local text, problem = json.encode(message, self.encoding)
  if not text or secrets.conceal(text) == text then
    return text, problem
  end
  local copy = json.decode(text)
  copy.payload, copy.state = masked(copy.payload), masked(copy.state)
  return json.encode(copy, self.encoding)
end

--- Gives the message its identity, and queues it.
---@param message table
---@param stream string
---@param role? synapsys.cheetah.Role
---@return true? queued
---@return string? problem
---@return boolean? unencodable
function Delivery:send(message, stream, role)
  local outbox, problem = self:open()
  if not outbox then
    return nil, "[Synapsys] " .. problem
  end
  self.last_id = self.last_id + 1
  message.message_id, message.timestamp_ms = self.id_prefix .. self.last_id, native.wall_ms()
  local text, queued
  text, problem = self:encode(message)
  if not text then
    return nil, problem, true
  end
  queued, problem = outbox:push(stream, text, role)
  if not queued then
    return nil, ("[Synapsys] the %s was not sent: %s"):format(message.kind or "report", problem)
  end
  return true
end

--- Returns a function that says whether all that is queued now has been dealt with.
---@return fun(): boolean
function Delivery:mark()
  local outbox = self:live_outbox()
  local serial = outbox and outbox:counts()
  return function()
    -- In this order, since a message that has passed may be a refusal that is then moved.
    local passed = not outbox or not outbox:is_open() or outbox:has_passed(serial)
    self:collect_refusals()
    return passed and (not self:live_outbox() or self.outbox:has_passed(self.resent_through))
  end
end

---@return synapsys.cheetah.Counts
function Delivery:counts()
  local counts = { queued = 0, delivered = 0, dropped = 0, refused = self.refused }
  local outbox = self:live_outbox()
  if outbox then
    local last_error
    counts.queued, counts.delivered, counts.dropped, last_error = select(2, outbox:counts())
    counts.last_error = last_error and secrets.conceal(last_error)
  end
  return self.final_counts or counts
end

---@return string?
function Delivery:describe_backlog()
  local counts = self:counts()
  local noun = counts.queued == 1 and "message has" or "messages have"
  local cause = counts.last_error and " (" .. counts.last_error .. ")" or ""
  return counts.queued > 0 and ("%d %s not reached Cheetah%s"):format(counts.queued, noun, cause)
    or nil
end

---@param seconds number
---@return true? ok
---@return string? problem
function Delivery:flush(seconds)
  local passed = patience.till(self:mark(), seconds) and not self.closed
  self:collect_refusals()
  local refusals, problems = self.unreported, {}
  self.unreported = nil
  if refusals then
    local others = refusals.count > 1 and (" (and %d more)"):format(refusals.count - 1) or ""
    problems[1] = refusals.first .. others
  end
  problems[#problems + 1] = not passed and self:describe_backlog() or nil
  if #problems > 0 then
    return nil, "[Synapsys] " .. table.concat(problems, "; ")
  end
  return true
end

function Delivery:close()
  self.final_counts, self.closed = self:counts(), true
  if self.outbox then
    self.outbox:close()
  end
end

return Delivery
