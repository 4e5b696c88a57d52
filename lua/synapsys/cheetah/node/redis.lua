--- The shared store, for many processes and machines. Each change is one script.
if not rawget(_G, "ngx") then
  error("[Synapsys] the Redis store runs only under OpenResty: elsewhere, use sqlite", 0)
end

local Listener = require("synapsys.cheetah.node.redis_listener")
local Server = require("synapsys.cheetah.node.redis_server")
local Waiters = require("synapsys.cheetah.node.waiters")
local scripts = require("synapsys.cheetah.node.redis_scripts")

local FORMAT_KEY = "cheetah:format"

---@class synapsys.cheetah.RedisStore: synapsys.cheetah.Store
---@field private server synapsys.cheetah.RedisServer
---@field private listener synapsys.cheetah.RedisListener
---@field private append_script synapsys.cheetah.RedisScript
---@field private expect_script synapsys.cheetah.RedisScript
local Redis = { CURSOR = "^%d+%-%d+$" }
Redis.__index = Redis

--- Makes no connection, so nginx can start before Redis does.
---@param url string
---@param retention synapsys.cheetah.Retention
---@param waiters synapsys.cheetah.Waiters
---@return synapsys.cheetah.RedisStore
function Redis.open(url, retention, waiters)
  local server = Server.new(url)
  local channel = "cheetah:outcomes:" .. server.database -- databases share their channels
  local append_script, expect_script = scripts.with_settings(retention, channel)
  return setmetatable({
    server = server,
    listener = Listener.new(server, channel, waiters),
    append_script = append_script,
    expect_script = expect_script,
  }, Redis)
end

-- The length keeps a principal from reaching into another's keys, whatever either contains.
local function key(principal, family, name)
  return "cheetah:" .. #principal .. ":" .. principal .. family .. name
end

---@private
function Redis:run(script, key_count, ...)
  local reply, problem = self.server:run(script, key_count + 1, FORMAT_KEY, ...)
  if reply == ngx.null then
    return nil
  elseif reply then
    return reply
  end
  local format = tostring(problem):match("^FORMAT (.*)")
  if format then
    local text = "Redis holds format %s, and this release reads format %s: upgrade synapsys-server"
    return nil, "unsupported_format", text:format(format, scripts.FORMAT)
  end
  return self.server:failure(problem)
end

-- What a report or a command's response adds to the script's one further key and its arguments.
local function particulars(entry)
  local principal, command_id = entry.principal, entry.command_id
  local text, instance_id = entry.text, entry.instance_id
  if entry.topology then
    local snapshot = key(principal, ":snapshot:", entry.client_id)
    return snapshot, text, instance_id, "state_report", entry.topology
  elseif not command_id then
    return text, instance_id, entry.kind
  end
  local command = key(principal, ":command:", command_id)
  local attempt = Waiters.key(entry.client_id, instance_id)
  if entry.terminal then
    local waiter_key = Waiters.key(principal, command_id)
    return command, text, instance_id, entry.kind, entry.seq, attempt, waiter_key
  end
  return command, text, instance_id, entry.kind, entry.seq, attempt
end

function Redis:append(entry)
  local principal = entry.principal
  return self:run(
    self.append_script,
    (entry.topology or entry.command_id) and 4 or 3,
    key(principal, ":runtime:", entry.client_id),
    key(principal, ":message:", entry.message_id),
    key(principal, ":stream:", entry.stream),
    particulars(entry)
  )
end

function Redis:register(principal, client_id, instance_id)
  return self:run(scripts.register, 1, key(principal, ":runtime:", client_id), instance_id)
end

function Redis:unregister(principal, client_id, instance_id)
  return self:run(scripts.unregister, 1, key(principal, ":runtime:", client_id), instance_id)
end

function Redis:expect(principal, command_id, client_id, instance_id)
  local attempt = Waiters.key(client_id, instance_id)
  return self:run(self.expect_script, 1, key(principal, ":command:", command_id), attempt)
end

function Redis:read(principal, stream, cursor, count, backwards)
  local command, first, last = "XRANGE", "-", "+"
  if backwards then
    command, first, last = "XREVRANGE", "+", "-"
  end
  first = cursor and "(" .. cursor or first
  return self:run(scripts.read, 1, key(principal, ":stream:", stream), command, first, last, count)
end

function Redis:snapshot(principal, client_id, part)
  return self:run(scripts.field, 1, key(principal, ":snapshot:", client_id), part)
end

function Redis:outcome(principal, command_id)
  return self:run(scripts.field, 1, key(principal, ":command:", command_id), "outcome")
end

function Redis:watch(waiter, condition)
  self.listener:watch(waiter, condition)
end

-- Idle connections belong to nginx's pool, which closes them.
function Redis:close() end

return Redis
