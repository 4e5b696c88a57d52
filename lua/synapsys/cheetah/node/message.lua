--- Reads a returned message or a state report, and turns it into what a store appends.
--- Nothing here touches a store, so a refusal changes nothing.
local contract = require("synapsys.cheetah.contract")
local fields = require("synapsys.cheetah.node.fields")
local json = require("synapsys.json")
local native = require("synapsys.native")

local message = {}

---@class synapsys.cheetah.Entry
---@field principal string
---@field message_id string
---@field client_id string
---@field instance_id string
---@field stream string the suffix, which a store scopes by the principal
---@field text string the JSON as it arrived
---@field command_id? string
---@field seq? string digits
---@field kind? string
---@field terminal? boolean
---@field topology? string a state report's projection, as JSON

local BYTE_ORDER_MARK = "\239\187\191"

local TERMINAL = contract.TERMINAL
local KIND, TRIGGER = fields.one_of(contract.KINDS), fields.one_of(contract.TRIGGERS)
local EPOCH = fields.text_within(contract.LONGEST_EPOCH)

local function exceeds(document, text, limit)
  local written, problem = json.encode(document, { limit = limit })
  if written then
    return false
  end
  -- A number such as 1e999 is JSON, but cannot be written again.
  return tostring(problem):find("^the size limit") ~= nil or #text > limit
end

local function unreadable(problem)
  return nil, "invalid_message", "the message is not a valid JSON object: " .. problem
end

local function too_large(limit)
  return nil, "payload_too_large", ("the message is over %d bytes once parsed"):format(limit)
end

-- Building a payload costs many times more than checking it. So it is left empty, unless it is
-- an error's, or the message is so near the limit that only writing it again can tell.
local function decode(text, limit)
  local envelope, least, most = native.json_hollow(text, "payload")
  if not envelope then
    return unreadable(least)
  elseif limit and least > limit then
    return too_large(limit)
  end
  local borderline = limit and most > limit
  local document, problem = json.decode(borderline and text or envelope)
  if document and document.kind == "error" and not borderline then
    document, problem = json.decode(text)
  end
  if not document then
    return unreadable(problem)
  elseif borderline and exceeds(document, text, limit) then
    return too_large(limit)
  end
  return document
end

--- Some Windows tools put one before JSON. The node keeps what follows it.
---@param text string
---@return string
function message.without_byte_order_mark(text)
  return text:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK and text:sub(#BYTE_ORDER_MARK + 1) or text
end

--- Applies the rules that hold for both families.
---@param text string
---@param limit integer|false
---@return table? document whose payload may have been emptied
---@return string text_or_code the text to keep, or why there is no document
---@return string? problem
function message.parse(text, limit)
  text = message.without_byte_order_mark(text)
  local document, code, problem = decode(text, limit)
  if not document then
    return nil, assert(code), problem
  elseif document.type == "ownership_change" or document.kind == "ownership_change" then
    return nil,
      "immutable_context_ownership",
      "ownership_change is not accepted: a context keeps its owner, so send a state report"
  end
  return document, text
end

--- Tells the families apart. A report may leave out `type`, but never has a `kind` instead.
---@param document table
---@return boolean
function message.is_state_report(document)
  if document.type ~= nil then
    return document.type == "state_report"
  end
  return document.kind == nil and (document.trigger ~= nil or document.state ~= nil)
end

local function check_sender(document)
  return fields.required(fields.name, document.message_id, "message_id")
    or fields.required(fields.positive, document.timestamp_ms, "timestamp_ms")
    or fields.required(fields.name, document.client_id, "client_id")
    or fields.required(fields.name, document.instance_id, "instance_id")
end

-- A suffix may well begin with a word that is also the principal's name. Only the principal
-- followed by the sender's own id is surely a canonical stream, where no reader would look.
local function check_suffix(document, principal)
  local stream, client_id = document.stream_key, document.client_id
  if contract.is_kept_for_reports(stream) then
    return "stream_key must not end in "
      .. contract.REPORTS
      .. ", where only state reports are kept"
  elseif principal ~= client_id and stream:sub(1, #principal) == principal then
    local prefixed = principal .. "/" .. client_id .. "/"
    if stream:sub(1, #prefixed) == prefixed then
      return "stream_key must not begin with the principal, which the node adds itself"
    end
  end
end

local function check_position(document)
  local refers_to = document.refers_to
  if refers_to ~= nil then
    return fields.required(fields.object, refers_to, "refers_to")
      or fields.required(fields.name, refers_to.command_id, "refers_to.command_id")
      or fields.required(fields.ordinal, document.seq, "seq")
  elseif document.kind == "progress" or TERMINAL[document.kind] then
    return "refers_to.command_id is required when kind is " .. document.kind
  elseif document.seq ~= nil then
    return fields.required(fields.ordinal, document.seq, "seq")
  end
end

local function check_payload(document)
  local payload = document.payload
  if document.kind == "error" then
    return fields.required(fields.object, payload, "payload")
      or fields.required(fields.text, payload.code, "payload.code")
      or fields.required(fields.text, payload.message, "payload.message")
      or fields.optional(fields.object, payload.details, "payload.details")
  elseif payload ~= json.null then
    return fields.optional(fields.object, payload, "payload")
  end
end

---@param principal string
---@param document table
---@param text string
---@return synapsys.cheetah.Entry? entry
---@return string? problem
function message.ordinary(principal, document, text)
  local problem = document.type ~= nil and "type does not belong in an ordinary message: use kind"
    or check_sender(document)
    or fields.required(fields.name, document.stream_key, "stream_key")
    or check_suffix(document, principal)
    or fields.required(KIND, document.kind, "kind")
    or check_position(document)
    or check_payload(document)
  if problem then
    return nil, problem
  end
  local command_id = document.refers_to and document.refers_to.command_id
  return {
    principal = principal,
    message_id = document.message_id,
    client_id = document.client_id,
    instance_id = document.instance_id,
    stream = document.stream_key,
    text = text,
    command_id = command_id,
    seq = command_id and ("%d"):format(document.seq),
    kind = document.kind,
    terminal = TERMINAL[document.kind],
  }
end

---@class synapsys.cheetah.Topology
---@field contexts? table[]
---@field windows? table[]

---@class synapsys.cheetah.Adapter
---@field matches fun(report: table): boolean
---@field project fun(report: table): synapsys.cheetah.Topology?, string?

---@param adapters synapsys.cheetah.Adapter[]
local function project(report, adapters)
  for _, adapter in ipairs(adapters) do
    if adapter.matches(report) then
      local topology, problem = adapter.project(report)
      if not topology then
        return nil, problem or "state was refused by its adapter"
      end
      return json.encode({ contexts = topology.contexts, windows = topology.windows })
    end
  end
  return "{}"
end

---@param principal string
---@param document table
---@param text string
---@param adapters synapsys.cheetah.Adapter[]
---@return synapsys.cheetah.Entry? entry
---@return string? problem
function message.state_report(principal, document, text, adapters)
  local mistyped = document.type ~= nil and document.type ~= "state_report"
  local problem = mistyped and "type must be state_report, or be left out"
    or check_sender(document)
    or fields.required(TRIGGER, document.trigger, "trigger")
    or fields.required(fields.object, document.state, "state")
    or fields.optional(fields.string, document.event_type, "event_type")
    or fields.optional(fields.string, document.in_response_to, "in_response_to")
    or fields.optional(fields.string, document.trace_id, "trace_id")
    or fields.optional(EPOCH, document.context_epoch, "context_epoch")
  if problem then
    return nil, problem
  end
  local topology, refusal = project(document, adapters)
  if not topology then
    return nil, refusal
  end
  return {
    principal = principal,
    message_id = document.message_id,
    client_id = document.client_id,
    instance_id = document.instance_id,
    stream = document.client_id .. contract.REPORTS,
    text = text,
    topology = topology,
  }
end

return message
