--- A body's HTTP request and its response, to and from what the native transport handles.
local connection = require("synapsys.options.connection")
local errors = require("synapsys.base.errors")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

---@class synapsys.Request
---@field url string
---@field method? string default "GET", or "POST" with a body
---@field headers? table<string, string|number|string[]>
---@field body? string
---@field timeout? synapsys.Duration for the whole exchange; default 30 s
---@field max_bytes? integer the largest response body; default 64 MiB
---@field ca_file? string trust these certificates instead of the system's

---@class synapsys.Response
---@field status integer
---@field headers table<string, string> names are in lower case
---@field body string

local request = {}

local TOKEN = "^[%w!#$%%&'*+.^_`|~-]+$"
local SAFE_METHODS = { GET = true, HEAD = true, OPTIONS = true }
local METHODS_WITH_BODY = { POST = true, PUT = true, PATCH = true }

---@type synapsys.Type
local function method(value)
  return type(value) == "string" and value:find(TOKEN) and value:upper() or nil, "an HTTP method"
end

---@type synapsys.Type
local function bytes(value)
  return type(value) == "string" and value or nil, "a string"
end

---@type synapsys.Field[]
local FIELDS = {
  { "url", types.url, secret = true },
  { "method", method },
  { "headers", types.table, secret = true },
  { "body", bytes, verbatim = true },
  { "timeout", types.timeout, default = 30 },
  { "max_bytes", types.integer(0, 2147483647), default = 67108864 },
  { "ca_file", types.file },
}

---@param name string
---@param value any
---@return string
local function header_line(name, value)
  local text = (type(value) == "string" or type(value) == "number") and types.trim(value .. "")
  if not text or text:find("[%z\r\n]") then
    errors.misuse("ctx:request's header %s must be text on one line", name)
  end
  return text == "" and name .. ";" or name .. ": " .. text -- libcurl's form for an empty value
end

---@param headers table
---@return string[]
local function header_lines(headers)
  local lines, has_type = {}, false
  for name, values in pairs(headers) do
    if type(name) ~= "string" or not name:find(TOKEN) then
      errors.misuse("ctx:request's headers must map valid header names to values")
    end
    has_type = has_type or name:lower() == "content-type"
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      lines[#lines + 1] = header_line(name, value)
    end
  end
  -- Otherwise libcurl would call every body a form.
  lines[#lines + 1] = not has_type and "Content-Type:" or nil
  return lines
end

--- Raises if the request is wrong. Nothing of the worker's connection to Core is inherited.
---@param options synapsys.Request|string
---@return table
function request.prepare(options)
  local spec =
    schema.read(FIELDS, type(options) == "string" and { url = options } or options, "ctx:request")
  if not spec.url then
    errors.misuse("ctx:request needs a url")
  end
  spec.method = spec.method or (spec.body and "POST" or "GET")
  spec.body = spec.body or (METHODS_WITH_BODY[spec.method] and "" or nil)
  spec.header_lines = header_lines(spec.headers or {})
  spec.replayable = SAFE_METHODS[spec.method]
  spec.connect_timeout, spec.request_timeout = spec.timeout, spec.timeout
  spec.to_loopback = connection.is_loopback(spec.url)
  return spec
end

--- A repeated header is joined with commas, except Set-Cookie, whose values hold commas.
---@param status integer
---@param header_text string
---@param body string
---@return synapsys.Response
function request.response(status, header_text, body)
  local repeats = {}
  for line in header_text:gmatch("[^\r\n]+") do
    local name, value = line:match("^([^:%s]+):(.*)")
    if name then
      name = name:lower()
      repeats[name] = repeats[name] or {}
      table.insert(repeats[name], types.trim(value))
    end
  end
  local headers = {}
  for name, values in pairs(repeats) do
    headers[name] = table.concat(values, name == "set-cookie" and "\n" or ", ")
  end
  return { status = status, headers = headers, body = body }
end

return request
