--- The options that the worker and the Cheetah client both have for reaching their server.
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local secrets = require("synapsys.base.secrets")
local stdlib = require("synapsys.base.stdlib")
local types = require("synapsys.options.types")

local connection = {}

---@class synapsys.ConnectionOptions
---@field connect_timeout? synapsys.Duration default 2 s
---@field request_timeout? synapsys.Duration default 5 s
---@field ca_file? string trust these certificates instead of the system's
---@field client_cert? string a PEM certificate to present
---@field client_key? string its key, if that is in another file
---@field proxy? string by default the proxy variables apply, except to loopback

---@type synapsys.Field[]
local FIELDS = {
  { "connect_timeout", types.time_setting, default = 2 },
  { "request_timeout", types.time_setting, default = 5 },
  { "ca_file", types.file },
  { "client_cert", types.file },
  { "client_key", types.file },
  { "proxy", types.proxy, secret = true },
}

--- Appends the connection's fields to a schema.
---@param fields synapsys.Field[]
---@return synapsys.Field[]
function connection.with_fields(fields)
  for _, field in ipairs(FIELDS) do
    fields[#fields + 1] = field
  end
  return fields
end

local PROXY_VARIABLES = "http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY"

--- Checks the values together, and keeps their credentials secret for as long as they are held.
---@param values table<string, any>
function connection.check(values)
  if values.client_key and not values.client_cert then
    errors.misuse("client_key is set, so client_cert must be set too")
  end
  values.secrets = values.secrets or {}
  secrets.hide(values.secrets, values.token)
  secrets.hide_password(values.secrets, values.proxy)
  for variable in PROXY_VARIABLES:gmatch("%S+") do
    secrets.hide_password(values.secrets, stdlib.getenv(variable))
  end
end

---@param url string
---@return boolean
function connection.is_loopback(url)
  return (select(3, native.parse_url(url)))
end

--- Whether others on the network could read what is sent to this URL.
---@param url string
---@return boolean
function connection.is_exposed(url)
  return native.parse_url(url) == "http" and not connection.is_loopback(url)
end

--- The table that the native transport takes.
---@param values table<string, any>
---@param token? string
---@return table
function connection.http_options(values, token)
  local options = { token = token }
  for _, field in ipairs(FIELDS) do
    options[field[1]] = values[field[1]]
  end
  return options
end

return connection
