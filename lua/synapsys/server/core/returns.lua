--- Keeps, on each run, the latest progress and the outcome that the Cheetah node accepted for it.
local json = require("synapsys.json")

local returns = {}

local LONGEST_TEXT, LONGEST_LABEL = 64 * 1024, 1000
-- 29 / 100 * 100 is a hair under 29.
local ROUNDING = 1e-9

---@class synapsys.server.Progress
---@field seq number
---@field percent? integer absent if the payload gives no share
---@field done? string
---@field total? string
---@field message? string

---@class synapsys.server.Outcome
---@field kind "result"|"failure"|"stop"|"unsendable" the last: it returned what JSON cannot hold
---@field code? string
---@field text? string absent if the job returned nothing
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
---@return number? number
---@return string? digits
local function amount(value)
  if json.type(value) ~= "number" then
    return nil
  end
  local digits = pretty(value, ""):gsub("%.0$", "")
  return tonumber(digits), digits
end

---@param payload table
---@param seq number
---@return synapsys.server.Progress
local function progress_of(payload, seq)
  local done, done_digits = amount(payload.done)
  local total, total_digits = amount(payload.total)
  local percent = amount(payload.percent) or (done and total and total > 0 and done / total * 100)
  local message = type(payload.message) == "string" and payload.message or nil
  if not (message or percent or done) and next(payload) then
    message = pretty(payload, ""):gsub("\n *", " ")
  end
  return {
    seq = seq,
    percent = percent and math.floor(math.max(0, math.min(100, percent)) + ROUNDING) or nil,
    done = done_digits,
    total = total_digits,
    message = message and shortened(message, LONGEST_LABEL),
  }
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
  if not run then
    return
  elseif message.kind == "result" or message.kind == "error" then
    run.outcome = run.outcome or outcome_of(message)
  elseif message.kind == "progress" then
    local seq = amount(message.seq) or 0
    if not run.progress or seq > run.progress.seq then
      run.progress =
        progress_of(json.type(message.payload) == "object" and message.payload or {}, seq)
    end
  end
end

--- The route that takes returns, for clients that hold the Core's token.
---@param node synapsys.cheetah.Node
---@param ledger synapsys.server.Ledger
---@param token string
---@return synapsys.server.Route
function returns.route(node, ledger, token)
  local ingest =
    require("synapsys.cheetah.node.http").handler(node, { tokens = { [token] = "local" } })
  local function receive(request)
    local status, body, headers = ingest(request)
    if status == 202 then
      note(ledger, json.decode(request.body))
    end
    return status, body, headers
  end
  return { "POST", "/cheetah/returns", receive }
end

return returns
