--- An HTTP server on loopback. It has no thread: handlers run inside `step`, each in a coroutine,
--- so that it can stand back for the other requests that are ready (see `base.turns`).
local native = require("synapsys.server.native")
local schema = require("synapsys.options.schema")
local turns = require("synapsys.base.turns")
local types = require("synapsys.options.types")

local http = {}

local DEFAULT_MAX_BODY = 1024 * 1024
local LONGEST_WAIT = 3600
local NO_HEADERS = {}
local TOO_LARGE = '{"code":"payload_too_large","message":"the body is larger than %d bytes"}'

---@class synapsys.server.Request
---@field method string
---@field path string
---@field query table<string, string>
---@field headers table<string, string> by lowercased name
---@field body string

---@alias synapsys.server.Handler fun(request: synapsys.server.Request): integer, string?, table?

---@class synapsys.server.ListenOptions
---@field port? integer 0, the default, takes a free one
---@field max_body? integer|fun(path: string): integer in bytes (1 MiB)
---@field log? fun(message: string) hears of handlers' errors (stderr)

---@class synapsys.server.Http
---@field port integer
---@field package listener table
---@field package fd? integer
---@field package limit_of fun(path: string): integer
---@field package respond function
local Server = {}
Server.__index = Server

---@param message string
local function log_to_stderr(message)
  io.stderr:write(message, "\n")
end

http.port = types.integer(0, 65535)

---@type synapsys.Type
local function body_limit(value)
  local valid = type(value) == "function" or (type(value) == "number" and value >= 0)
  return valid and value or nil, "a number of bytes, or a function that gives one"
end

---@type synapsys.Field[]
local OPTIONS = {
  { "port", http.port, default = 0 },
  { "max_body", body_limit, default = DEFAULT_MAX_BODY },
  { "log", types.callback, default = log_to_stderr },
}

--- Raises unless a handler's results can be sent as they are.
---@return integer status
---@return string body
---@return table headers
local function checked(status, body, headers)
  if type(status) ~= "number" or status % 1 ~= 0 or status < 200 or status > 599 then
    error("the handler returned no HTTP status", 0)
  elseif body ~= nil and type(body) ~= "string" then
    error("the handler's body is not a string", 0)
  end
  for name, value in pairs(headers or NO_HEADERS) do
    if type(name) ~= "string" or (name .. value):find("%c") then
      error("the handler returned a malformed header", 0)
    end
  end
  return status, body or "", headers or NO_HEADERS
end

---@param handler synapsys.server.Handler
---@param limit_of fun(path: string): integer
---@param log fun(message: string)
---@return function
local function responder(handler, limit_of, log)
  local function handle(request)
    return checked(handler(request))
  end
  local function proceed(thread, request)
    local ok, status, body, headers = turns.take(thread, request)
    if ok then
      return status, body, headers
    elseif ok == nil then
      return function()
        return proceed(thread, request)
      end
    end
    local target = (request.method .. " " .. request.path):gsub("%c", "?")
    log(("[Synapsys] %s failed: %s"):format(target, status))
    return 500, "internal error\n", { ["Content-Type"] = "text/plain" }
  end
  return function(request)
    if not request.body then
      return 413,
        TOO_LARGE:format(limit_of(request.path)),
        { ["Content-Type"] = "application/json" }
    end
    return proceed(coroutine.create(handle), request)
  end
end

--- Starts listening on 127.0.0.1.
---@param options synapsys.server.ListenOptions
---@param handler synapsys.server.Handler
---@return synapsys.server.Http? server
---@return string? problem
function http.listen(options, handler)
  options = schema.read(OPTIONS, options, "http.listen")
  schema.check(types.callback, handler, "the handler")
  local port, max_body = options.port, options.max_body
  local listener, bound, fd = native.listen(port)
  if not listener then
    return nil, ("cannot listen on 127.0.0.1:%d: %s"):format(port, bound)
  end
  local function limit_of(path)
    return math.floor(type(max_body) == "function" and max_body(path) or max_body --[[@as number]])
  end
  local server = setmetatable({
    port = bound,
    listener = listener,
    fd = fd,
    limit_of = limit_of,
    respond = responder(handler, limit_of, options.log),
  }, Server)
  return server
end

--- Serves what is ready, after waiting at most `timeout` seconds for something to be.
---@param timeout? number 0, the default, never waits
function Server:step(timeout)
  local seconds = math.max(0, math.min(timeout or 0, LONGEST_WAIT))
  self.listener:run(math.ceil(seconds * 1000), self.limit_of, self.respond)
end

--- The descriptor that is readable when `step` has work. Nil once closed.
---@return integer?
function Server:pollfd()
  return self.fd
end

--- Seconds until `step` is due even if the descriptor stays quiet. Nil if never.
---@return number?
function Server:timeout()
  return self.listener:timeout()
end

--- Drops every connection and frees the port. Safe twice.
function Server:close()
  self.listener:close()
  self.fd = nil
end

return http
