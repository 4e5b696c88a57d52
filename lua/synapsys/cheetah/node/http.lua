--- The one mapping between HTTP and the node, shared by the local server and OpenResty.
local bearer = require("synapsys.base.bearer")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")
local message = require("synapsys.cheetah.node.message")
local options = require("synapsys.cheetah.node.options")
local schema = require("synapsys.options.schema")
local secrets = require("synapsys.base.secrets")
local stdlib = require("synapsys.base.stdlib")
local types = require("synapsys.options.types")

local http = {}

---@class synapsys.cheetah.Request
---@field method string
---@field path? string left out by a host that has routed the request itself
---@field headers table<string, string> under lowercase names
---@field body? string|fun(limit: integer): string? a function gives nil if it is over the limit

---@class synapsys.cheetah.HttpOptions
---@field tokens? table<string, string> the principal of each bearer token
---@field authenticate? fun(token: string, request: synapsys.cheetah.Request): string?
---@field path? string the route ("/cheetah/returns")
---@field max_body? integer the most bytes to parse (four times the node's limit, at least 4 MiB)
---@field log? fun(line: string, level: "warn"|"error") told of each refusal (stderr)
---@field on_accepted? fun(text: string, principal: string) told of each newly stored message

local OPTIONS = {
  { "tokens", types.table, secret = true },
  { "authenticate", types.callback, secret = true },
  { "path", types.text, default = "/cheetah/returns" },
  { "max_body", options.count },
  { "log", types.callback },
  { "on_accepted", types.callback },
}

local STATUS = {
  invalid_message = 400,
  immutable_context_ownership = 400,
  unauthorized = 401,
  not_found = 404,
  method_not_allowed = 405,
  stale_instance = 409,
  sequence_conflict = 409,
  payload_too_large = 413,
  internal_error = 500,
  store_unavailable = 503,
  unsupported_format = 503,
}

local EXTRA_HEADER = {
  [401] = { "WWW-Authenticate", "Bearer" },
  [405] = { "Allow", "POST" },
  [503] = { "Retry-After", "1" },
}

local RECEIPT = '{"status":"%s","rpc_resolved_locally":%s}'
local LONGEST_LOGGED_ID, LONGEST_LOGGED_PROBLEM = 100, 500

-- Escapes and indentation make a body longer than the message that the node measures.
local BODY_ALLOWANCE = 4
local LEAST_BODY_LIMIT = 4 * 1024 * 1024

---@return fun(token: string, request: synapsys.cheetah.Request): string?
local function authenticator(given)
  if (given.tokens == nil) == (given.authenticate == nil) then
    errors.misuse("the handler needs either tokens or authenticate")
  elseif given.authenticate then
    return given.authenticate
  end
  local principals = {}
  for typed, principal in pairs(given.tokens) do
    local token = type(typed) == "string" and types.trim(typed)
    token = schema.check(types.token, token, "each token")
    options.check_text(token, "each token")
    options.check_text(principal, "each token's principal")
    principals[token] = principal
  end
  return function(token)
    return principals[token]
  end
end

local function read_body(request, limit)
  local body = request.body or ""
  if type(body) == "function" then
    return body(limit)
  end
  return #body <= limit and body or nil
end

local function quoted(text, longest)
  return json.encode(text:sub(1, longest), { repair = true })
end

-- One bounded line. Of the body it holds only two ids, cut short and escaped.
local function describe(exchange, code, problem, document)
  local words = { ("[Synapsys] Cheetah return refused with %d %s:"):format(STATUS[code], code) }
  if code == "internal_error" then -- the application's own error may quote the token
    problem = secrets.conceal(problem, exchange.token)
  end
  words[2] = quoted(problem, LONGEST_LOGGED_PROBLEM)
  local function add(name, value)
    if type(value) == "string" then
      words[#words + 1] = name .. "=" .. quoted(value, LONGEST_LOGGED_ID)
    end
  end
  add("principal", exchange.principal ~= exchange.token and exchange.principal)
  add("client_id", document and document.client_id)
  add("message_id", document and document.message_id)
  return table.concat(words, " ")
end

local function refusal(code, problem)
  local status = STATUS[code]
  local headers, extra = { ["Content-Type"] = "application/json" }, EXTRA_HEADER[status]
  if extra then
    headers[extra[1]] = extra[2]
  end
  if status >= 500 then -- the cause is the operator's business, and is in the log
    problem = "the message may not have been stored: send it again"
  end
  local body = json.encode({ status = "rejected", code = code, message = problem }, {
    repair = true,
  })
  return status, body, headers
end

local function log_to_stderr(line)
  if stdlib.io then
    stdlib.io.stderr:write(line, "\n")
  end
end

--- The most bytes of a body that the handler parses, for the server's own limit.
---@param node synapsys.cheetah.Node
---@return integer
function http.max_body(node)
  return math.max(BODY_ALLOWANCE * (node.max_message_bytes or 0), LEAST_BODY_LIMIT)
end

--- A request handler that authenticates, limits, ingests and answers. It never raises.
---@param node synapsys.cheetah.Node
---@param given synapsys.cheetah.HttpOptions
---@return fun(request: synapsys.cheetah.Request): integer, string, table<string, string>
function http.handler(node, given)
  if type(node) ~= "table" or not node.ingest then
    errors.misuse("the handler needs a node, but was given a %s", type(node))
  end
  local settings = schema.read(OPTIONS, given, "the handler")
  local authenticate, log = authenticator(settings), settings.log or log_to_stderr
  local path, max_body = settings.path, settings.max_body or http.max_body(node)

  local function serve(request, exchange)
    if request.path and request.path ~= path then
      return nil, "not_found", "returns are posted to " .. path
    elseif request.method ~= "POST" then
      return nil, "method_not_allowed", "returns are sent with POST"
    end
    exchange.token = bearer.token(request.headers)
    local principal = authenticate(exchange.token, request)
    if not principal or principal == "" then
      return nil, "unauthorized", "a valid token is required, as Authorization: Bearer TOKEN"
    end
    exchange.principal = principal
    local body = read_body(request, max_body)
    if not body then
      return nil, "payload_too_large", ("the request body is over %d bytes"):format(max_body)
    end
    exchange.body = body
    return node:ingest(principal, body)
  end

  -- The message is stored, so the answer stays the same whatever happens here.
  local function announce(exchange)
    local text = message.without_byte_order_mark(exchange.body)
    local told, problem = pcall(settings.on_accepted, text, exchange.principal)
    if not told then
      problem = quoted(secrets.conceal(tostring(problem), exchange.token), LONGEST_LOGGED_PROBLEM)
      pcall(log, "[Synapsys] on_accepted failed: " .. problem, "error")
    end
  end

  return function(request)
    local exchange = {}
    local served, receipt, code, problem, document = pcall(serve, request, exchange)
    if not served then
      code, problem = "internal_error", tostring(receipt)
    elseif receipt then
      if settings.on_accepted and receipt.status == "accepted" then
        announce(exchange)
      end
      return receipt.status == "accepted" and 202 or 200,
        RECEIPT:format(receipt.status, tostring(receipt.rpc_resolved_locally)),
        { ["Content-Type"] = "application/json" }
    end
    pcall(
      log,
      describe(exchange, code, problem, document),
      STATUS[code] < 500 and "warn" or "error"
    )
    return refusal(code, problem)
  end
end

return http
