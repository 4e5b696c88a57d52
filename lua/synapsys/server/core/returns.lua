--- Keeps, on each run, the latest progress and the outcome that the Cheetah node accepted for it.
local json = require("synapsys.json")
local progress = require("synapsys.server.ledger.progress")

local returns = {}

local LONGEST_TEXT, LONGEST_LABEL = 64 * 1024, 1000

---@class synapsys.server.Outcome
---@field kind "result"|"failure"|"stop"|"unsendable" the last: it returned what JSON cannot hold
---@field code? string
---@field text? string absent if the job returned nothing
---@field seq? number
---@field cause? string of a stop: "stop" or "shutdown"

---@param text string
---@param longest integer
---@return string
local function shortened(text, longest)
  return #text > longest and text:sub(1, longest):gsub("[\192-\255][\128-\191]*$", "") .. "…"
    or text
end

--- Indented JSON with sorted keys. It is made here because a browser would round large integers.
---@param value any
---@param indent string
---@return string
local function pretty(value, indent)
  local kind, inner, parts = json.type(value), indent .. "  ", {}
  if (kind ~= "object" and kind ~= "array") or next(value) == nil then
    return json.encode(value, { repair = true }) or tostring(value)
  end
  for key, member in pairs(value) do
    local position = kind == "array" and key or #parts + 1
    parts[position] = (kind == "array" and "" or pretty(key, inner) .. ": ")
      .. pretty(member, inner)
  end
  if kind == "object" then
    table.sort(parts)
  end
  local frame = kind == "object" and "{\n%s%s\n%s}" or "[\n%s%s\n%s]"
  return frame:format(inner, table.concat(parts, ",\n" .. inner), indent)
end

---@param value any
---@return string?
local function digits(value)
  return json.type(value) == "number" and (pretty(value, ""):gsub("%.0$", "")) or nil
end

---@param payload table
---@return synapsys.server.Progress
local function progress_of(payload)
  local done, percent = digits(payload.done), digits(payload.percent)
  local message = type(payload.message) == "string" and payload.message or nil
  if not (message or percent or done) and next(payload) then
    message = pretty(payload, ""):gsub("\n *", " ")
  end
  message = message and shortened(message, LONGEST_LABEL)
  return progress.new(done, digits(payload.total), percent, message)
end

---@param message table
---@return synapsys.server.Outcome
local function outcome_of(message)
  local payload = message.payload
  if message.kind == "result" then
    local returned = payload ~= nil and payload ~= json.null
    local text = returned and shortened(pretty(payload, ""), LONGEST_TEXT) or nil
    return { kind = "result", text = text }
  end
  local cause = json.type(payload.details) == "object" and payload.details.reason
  -- A job's own error may also have the code "stopped".
  local is_stop = payload.code == "stopped" and (cause == "stop" or cause == "shutdown")
  return {
    kind = (is_stop and "stop")
      or (payload.code == "invalid_result_payload" and "unsendable")
      or "failure",
    cause = is_stop and cause or nil,
    code = shortened(payload.code, LONGEST_LABEL),
    text = shortened(payload.message, LONGEST_TEXT),
  }
end

---@param ledger synapsys.server.Ledger
---@param message table one that the node has validated
local function note(ledger, message)
  local refers_to = json.type(message.refers_to) == "object" and message.refers_to
  local run = refers_to and ledger.runs[refers_to.command_id]
  local seq = tonumber(digits(message.seq) or "") or 0
  if not run then
    return
  elseif (message.kind == "result" or message.kind == "error") and not run.outcome then
    run.outcome = outcome_of(message)
    run.outcome.seq = seq
  elseif message.kind == "progress" and (not run.progress or seq > run.progress.seq) then
    run.progress = progress_of(json.type(message.payload) == "object" and message.payload or {})
    run.progress.seq = seq
  end
end

--- The route that takes returns, for clients that hold the Core's token.
---@param node synapsys.cheetah.Node
---@param ledger synapsys.server.Ledger
---@param token string
---@return synapsys.server.Route
function returns.route(node, ledger, token)
  local receive = require("synapsys.cheetah.node.http").handler(node, {
    tokens = { [token] = "local" },
    on_accepted = function(text)
      note(ledger, json.decode(text))
    end,
  })
  return { "POST", "/cheetah/returns", receive }
end

return returns
