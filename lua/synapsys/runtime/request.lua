--- A body's HTTP request and its response, to and from what the native transport handles.
local entries = require("synapsys.base.entries")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

---@class synapsys.Request
---@field url string
---@field method? string default "GET", or "POST" with a body
---@field headers? table<string, string|number|string[]>
---@field body? string
---@field body_file? string send this file as the body
---@field to_file? string a whole 2xx response replaces this file
---@field redirects? integer how many to follow; default 0
---@field timeout? synapsys.Duration for everything; default 30 s, or with a file 30 s of silence
---@field max_bytes? integer the largest response body, unpacked; default 64 MiB, or any for a file
---@field ca_file? string trust these certificates instead of the system's

---@class synapsys.Response
---@field status integer
---@field headers table<string, string> names are in lower case
---@field body string empty if it went to the file
---@field url? string where it came from, if a redirect was followed

local request = {}

local TIMEOUT, MAX_BYTES = 30, 64 * 1024 * 1024
local TOKEN = "^[%w!#$%%&'*+.^_`|~-]+$"
local SAFE_METHODS = { GET = true, HEAD = true, OPTIONS = true }
local METHODS_WITH_BODY = { POST = true, PUT = true, PATCH = true }
local REDIRECTS = { [301] = true, [302] = true, [303] = true, [307] = true, [308] = true }

-- Any other header may hold a credential, whatever it is called, and so stays with its origin.
local HARMLESS_HEADERS = {}
for name in
  ([[accept accept-encoding accept-language cache-control content-encoding content-language
  content-type if-match if-modified-since if-none-match if-range if-unmodified-since range
  user-agent]]):gmatch("%S+")
do
  HARMLESS_HEADERS[name] = true
end

---@type synapsys.Type
local function method(value)
  return type(value) == "string" and value:find(TOKEN) and value:upper() or nil, "an HTTP method"
end

---@type synapsys.Type
local function bytes(value)
  return type(value) == "string" and value or nil, "a string"
end

---@type synapsys.Type
local function path(value)
  return types.path(value), "the path of a file"
end

---@type synapsys.Field[]
local FIELDS = {
  { "url", types.url, secret = true },
  { "method", method },
  { "headers", types.table, secret = true },
  { "body", bytes, verbatim = true },
  { "body_file", path, verbatim = true },
  { "to_file", path, verbatim = true },
  { "redirects", types.integer(0, 100) },
  { "timeout", types.timeout },
  { "max_bytes", types.integer(0, 9007199254740991) },
  { "ca_file", types.file },
}

--- A pattern would take thirty times as long over a token.
---@param text string
---@return boolean
local function is_one_line(text)
  return not (text:find("\n", 1, true) or text:find("\r", 1, true) or text:find("\0", 1, true))
end

---@param name string
---@param value any
---@return string
local function header_line(name, value)
  local text = (type(value) == "string" or type(value) == "number") and types.trim(value .. "")
  if not text or not is_one_line(text) then
    errors.misuse("ctx:request's header %s must be text on one line", name)
  end
  return text == "" and name .. ";" or name .. ": " .. text -- libcurl's form for an empty value
end

--- Works out all that follows from the method and the headers.
---@param spec table
local function aim(spec)
  local lines, has_type, unpacks = {}, false, spec.method ~= "HEAD"
  for name, values in entries(spec.headers) do
    if type(name) ~= "string" or not name:find(TOKEN) then
      errors.misuse("ctx:request's headers must map valid header names to values")
    end
    local known_as = name:lower()
    has_type = has_type or known_as == "content-type"
    -- A range would be cut from the packed bytes, and could not be unpacked.
    unpacks = unpacks and known_as ~= "accept-encoding" and known_as ~= "range"
    if type(values) == "table" then
      for _, value in ipairs(values) do
        lines[#lines + 1] = header_line(name, value)
      end
    else
      lines[#lines + 1] = header_line(name, values)
    end
  end
  -- Otherwise libcurl would call every body a form.
  lines[#lines + 1] = spec.body and not has_type and "Content-Type:" or nil
  spec.header_lines, spec.unpacks = lines, unpacks
  spec.replayable = SAFE_METHODS[spec.method] and not spec.body_file
end

--- Raises if the request is wrong. Nothing of the worker's connection to Core is inherited.
---@param options synapsys.Request|string
---@return table
function request.prepare(options)
  local given =
    schema.read(FIELDS, type(options) == "string" and { url = options } or options, "ctx:request")
  local body, body_file, file = given.body, given.body_file, given.to_file or given.body_file
  local verb = given.method or ((body or body_file) and "POST" or "GET")
  if not given.url then
    errors.misuse("ctx:request needs a url")
  elseif body and body_file then
    errors.misuse("ctx:request takes body or body_file, not both")
  elseif verb == "HEAD" and file then
    errors.misuse("ctx:request cannot use a file with HEAD, which has no body")
  end
  local timeout = given.timeout or (file and math.huge or TIMEOUT)
  local spec = {
    url = given.url,
    method = verb,
    headers = given.headers or {},
    body = body or (METHODS_WITH_BODY[verb] and not body_file and "" or nil),
    body_file = body_file,
    to_file = given.to_file,
    ca_file = given.ca_file,
    redirects = given.redirects or 0,
    timeout = timeout,
    request_timeout = timeout,
    connect_timeout = given.timeout or TIMEOUT,
    stall_timeout = timeout == math.huge and TIMEOUT or nil,
    max_bytes = given.max_bytes or MAX_BYTES,
    max_file_bytes = given.to_file and (given.max_bytes or math.huge),
  }
  aim(spec)
  return spec
end

---@param headers table
---@param same_origin boolean
---@param keeps_body boolean
---@return table
local function headers_to_carry(headers, same_origin, keeps_body)
  local carried = {}
  for name, value in entries(headers) do
    local known_as = name:lower()
    local may_go = same_origin or HARMLESS_HEADERS[known_as]
    carried[name] = may_go and (keeps_body or not known_as:find("^content%-")) and value or nil
  end
  return carried
end

--- Turns the request into the one that the redirect asks for.
---@param spec table
---@param response synapsys.Response
---@return string? problem
local function redirect(spec, response)
  local url, detail = native.join_url(spec.url, response.headers.location)
  local scheme = url and native.parse_url(url)
  if scheme ~= "http" and scheme ~= "https" then
    return "cannot follow the redirect: " .. (url and "it is not to http or https" or detail)
  end
  local status, same_origin = response.status, detail
  local keeps_body = status > 303 or (status < 303 and spec.method ~= "POST")
  if not keeps_body then
    spec.method, spec.body, spec.body_file = spec.method == "HEAD" and "HEAD" or "GET", nil, nil
  end
  local has_body = spec.body_file or (spec.body or "") ~= ""
  if has_body and scheme == "http" and native.parse_url(spec.url) == "https" then
    return "cannot follow the redirect: it would send the body from https to http"
  end
  spec.url, spec.headers = url, headers_to_carry(spec.headers, same_origin, keeps_body)
  spec.redirects = spec.redirects - 1
  aim(spec)
end

---@param task synapsys.Task
---@param spec table
---@return synapsys.Response? response
---@return string? problem
local function exchange(task, spec)
  task:checkpoint()
  local pending = task.run.pending
  local wait = pending:request(spec)
  local answered = task:await(wait)
  pending:cancel(wait)
  if not answered then
    task:raise_cancellation()
  end
  local response = wait.result
  if not response then
    return nil, wait.problem
  end
  if spec.unpacks and response.headers["content-encoding"] then -- they told of the packed bytes
    response.headers["content-encoding"], response.headers["content-length"] = nil, nil
  end
  return response
end

--- What `ctx:request` does. Each redirect is a request of its own, which a host's limits also vet.
---@param task synapsys.Task
---@param options synapsys.Request|string
---@return synapsys.Response? response
---@return string? problem
function request.send(task, options)
  local spec = request.prepare(options)
  local deadline = native.now() + spec.timeout
  local response, problem = exchange(task, spec)
  while
    response
    and spec.redirects > 0
    and REDIRECTS[response.status]
    and response.headers.location
  do
    problem = redirect(spec, response)
    spec.request_timeout = deadline - native.now()
    if problem or spec.request_timeout <= 0 then
      return nil, problem or "timeout: the time ran out between redirects"
    end
    response, problem = exchange(task, spec)
    if response then
      response.url = spec.url
    end
  end
  return response, problem
end

return request
