--- Serves the node's HTTP mapping from `content_by_lua`.
local entries = require("synapsys.base.entries")
local http = require("synapsys.cheetah.node.http")

local openresty = {}

-- Called only once the request is authenticated.
local function read_body(limit)
  if (tonumber(ngx.var.content_length) or 0) > limit then
    return nil
  end
  ngx.req.read_body()
  local body = ngx.req.get_body_data()
  local spooled = not body and ngx.req.get_body_file()
  if spooled then
    local file = assert(io.open(spooled, "rb"))
    body = file:read(limit + 1)
    file:close()
  end
  body = body or ""
  return #body <= limit and body or nil
end

local function log_to_nginx(line, level)
  ngx.log(level == "error" and ngx.ERR or ngx.WARN, line)
end

--- Makes the function that a location calls. The location is the route, so `path` has no effect.
---@param node synapsys.cheetah.Node
---@param given synapsys.cheetah.HttpOptions
---@return fun()
function openresty.handler(node, given)
  local settings = { log = log_to_nginx }
  for name, value in pairs(given or {}) do
    settings[name] = value
  end
  local handle = http.handler(node, settings)
  return function()
    local status, body, response_headers =
      handle({ method = ngx.req.get_method(), headers = ngx.req.get_headers(), body = read_body })
    ngx.status = status
    for name, value in entries(response_headers) do
      ngx.header[name] = value
    end
    ngx.header["Content-Length"] = #body
    ngx.print(body)
  end
end

return openresty
