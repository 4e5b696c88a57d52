--- Pooled connections to one Redis server over nginx's cosockets.
local errors = require("synapsys.base.errors")
local secrets = require("synapsys.base.secrets")

-- OpenResty and Debian ship the same library under different names.
local resty_redis =
  require(package.searchpath("nginx.redis", package.path) and "nginx.redis" or "resty.redis")

local TIMEOUT_MS = 5000
local IDLE_MS = 60000
local POOL_SIZE, POOL_BACKLOG = 64, 16384

---@class synapsys.cheetah.RedisServer
---@field database string
---@field private host string
---@field private port integer
---@field private pool table
---@field private credentials fun(): string?, string? the user and the password
local Server = {}
Server.__index = Server

local function unescape(text)
  local plain = text:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)
  return plain ~= "" and plain or nil
end

-- The URL may hold a password, so no error repeats any of it.
local function parse_url(url)
  local scheme, rest = url:match("^(%a+)://(.*)$")
  scheme = scheme and scheme:lower()
  if scheme == "rediss" then
    errors.misuse("redis: rediss:// is not supported; reach a TLS server through a local tunnel")
  end
  local userinfo, address = (rest or ""):match("^(.*)@(.*)$")
  local host, tail = (address or rest or ""):match("^([%w._-]+)(.*)$")
  if not host then
    host, tail = (address or rest or ""):match("^(%[[%x:.]+%])(.*)$")
  end
  local port, path = (tail or ""):match("^:(%d+)(.*)$")
  port, path = tonumber(port or 6379), path or tail or ""
  local database = (path == "" or path == "/") and "0" or path:match("^/(%d+)/?$")
  if scheme ~= "redis" or not host or not database or port < 1 or port > 65535 then
    errors.misuse("redis must look like redis://[user][:password@]host[:port][/database]")
  end
  local user, password = (userinfo or ""):match("^(.-):(.*)$")
  return host:lower(), port, database, unescape(user or ""), unescape(password or userinfo or "")
end

---@param url string
---@return synapsys.cheetah.RedisServer
function Server.new(url)
  local host, port, database, user, password = parse_url(url)
  return setmetatable({
    host = host == "localhost" and "127.0.0.1" or host, -- nginx never reads /etc/hosts
    port = port,
    database = database,
    credentials = function()
      return user, password
    end,
    -- A pooled connection keeps its login and its database, so only equal URLs share a pool.
    pool = { pool = "synapsys:" .. ngx.md5(url), pool_size = POOL_SIZE, backlog = POOL_BACKLOG },
  }, Server)
end

---@param cause any
---@return nil
---@return string code
---@return string problem
function Server:failure(cause)
  local _, password = self.credentials()
  local problem = secrets.conceal(tostring(cause), password)
  return nil,
    "store_unavailable",
    ("Redis at %s:%d failed: %s"):format(self.host, self.port, problem)
end

---@private
function Server:log_in(connection)
  local user, password = self.credentials()
  local done, problem = true, nil
  if user then
    done, problem = connection:auth(user, password or "")
  elseif password then
    done, problem = connection:auth(password)
  end
  if done and self.database ~= "0" then
    done, problem = connection:select(self.database)
  end
  return done, problem
end

--- A connection that is logged in and on the right database.
---@return any connection
---@return string? problem
function Server:connect()
  local connection = assert(resty_redis:new())
  connection:set_timeout(TIMEOUT_MS)
  local ready, problem = connection:connect(self.host, self.port, self.pool)
  if ready and connection:get_reused_times() == 0 then
    ready, problem = self:log_in(connection)
  end
  if not ready then
    connection:close()
    return nil, problem
  end
  return connection
end

---@class synapsys.cheetah.RedisScript
---@field source string
---@field digest? string

local function digest_of(source)
  return (
    ngx.sha1_bin(source):gsub(".", function(byte)
      return ("%02x"):format(byte:byte())
    end)
  )
end

--- Runs a script, which is sent whole only when the server does not know it.
---@param script synapsys.cheetah.RedisScript
---@param ... string|integer the number of keys, the keys and the arguments
---@return any reply
---@return string? problem
function Server:run(script, ...)
  local connection, unreachable = self:connect()
  if not connection then
    return nil, unreachable
  end
  script.digest = script.digest or digest_of(script.source)
  local reply, problem = connection:evalsha(script.digest, ...)
  if reply == false and problem:find("^NOSCRIPT") then
    reply, problem = connection:eval(script.source, ...)
  end
  if reply then
    connection:set_keepalive(IDLE_MS)
  else
    connection:close() -- after a failover, the next connection may reach a better server
  end
  return reply, problem
end

return Server
