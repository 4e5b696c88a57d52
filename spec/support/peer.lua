-- The specs' HTTP server. It runs on loopback inside its caller, who steps it. It answers only when
-- and how it is told to, and can misbehave to order.
local Link = require("spec.support.link")
local faults = require("spec.support.faults")
local native = require("synapsys.native")
local socket = require("socket")
local wait = require("spec.support.wait")

local unpack = table.unpack or unpack

local function resume(peer, connection, ...)
  local task = peer.connections[connection]
  if not task or coroutine.status(task.thread) ~= "suspended" then
    return
  end
  local ok
  task.mode = nil
  ok, task.socket, task.mode, task.deadline = coroutine.resume(task.thread, ...)
  if not ok and task.socket ~= Link.BROKEN then
    error(debug.traceback(task.thread, task.socket), 0)
  elseif coroutine.status(task.thread) == "dead" then
    task.link:close()
    peer.connections[connection] = nil
  end
end

-- It has `connection` (a serial number), `reused`, `method`, `path`, `headers`, `size` and, once
-- that has been read, `body`.
local Request = {}
Request.__index = Request

-- Outside the handler, it returns only when the client has taken the whole reply.
function Request:respond(status, body, header_lines)
  self.answered, self.reply = true, { status, body or "", unpack(header_lines or {}) }
  local task
  repeat
    resume(self.peer, self.connection)
    task = self.peer.connections[self.connection]
  until not (task and task.mode == "w" and select(2, socket.select({}, { task.socket }, 20))[1])
end

function Request:hang_up()
  self.answered = true
  resume(self.peer, self.connection)
end

local Peer = {}
Peer.__index = Peer

local function bind(self)
  self.listener = assert(socket.tcp4())
  self.listener:setoption("reuseaddr", true)
  assert(self.listener:bind("127.0.0.1", self.port or 0))
  self.listener:settimeout(0)
  self.port = tonumber((select(2, self.listener:getsockname())))
end

-- `handler(request)` may answer at once. What it leaves unanswered waits for `peer:next()`.
-- These fields may be set too:
--   greet(link)     comes first on each connection, for TLS
--   fault(request)  names one of spec.support.faults; `requests` is then not kept
function Peer.new(handler)
  local self = { handler = handler, connections = {}, accepted = 0, requests = {}, waiting = {} }
  bind(self)
  self.url = "http://127.0.0.1:" .. self.port
  setmetatable(self, Peer):set_listening(true)
  return self
end

function Peer:drop_connections()
  for _, task in pairs(self.connections) do
    task.link:close()
  end
  self.connections = {}
end

-- While it refuses, the port stays bound, so that nothing else can come to answer there.
function Peer:set_listening(listening)
  if listening and not self.listening then
    assert(self.listener:listen(128))
  elseif self.listening and not listening then
    self:close()
    bind(self)
  end
  self.listening = listening
end

local function read_head(peer, link, connection)
  local request = setmetatable({ peer = peer, connection = connection, headers = {} }, Request)
  request.method, request.path = link:read():match("^(%S+) (%S+)")
  local line = link:read()
  while line ~= "" do
    local name, value = line:match("^(.-): ?(.*)")
    request.headers[name:lower()] = value
    line = link:read()
  end
  request.size = tonumber(request.headers["content-length"] or 0)
  return request
end

local function answer(peer, link, request)
  request.body = link:read(request.size)
  peer.requests[#peer.requests + 1] = not peer.fault and request or nil
  if peer.handler then
    peer.handler(request)
  end
  peer.waiting[#peer.waiting + 1] = not request.answered and request or nil
  while not request.answered do
    link:idle()
  end
  local reply = request.reply or error(Link.BROKEN)
  request.reply = nil
  return unpack(reply)
end

local function converse(peer, link, connection)
  if peer.greet then
    peer.greet(link)
  end
  local reused = false
  repeat
    local request = read_head(peer, link, connection)
    request.reused, reused = reused, true
    local kept = faults[peer.fault and peer.fault(request) or "none"](link, request, function()
      return answer(peer, link, request)
    end)
  until not kept
end

-- Serves what is ready, after waiting at most `seconds` (0) for that or for `other` to be readable.
function Peer:serve(seconds, other)
  local sockets, deadline = { r = { other }, w = {} }, native.now() + (seconds or 0)
  sockets.r[#sockets.r + 1] = self.listening and self.listener or nil
  for _, task in pairs(self.connections) do
    deadline = math.min(deadline, task.deadline)
    if task.socket then
      table.insert(sockets[task.mode], task.socket)
    end
  end
  local readable, writable =
    socket.select(sockets.r, sockets.w, math.max(deadline - native.now(), 0))
  for connection, task in pairs(self.connections) do
    if readable[task.socket] or writable[task.socket] or task.deadline <= native.now() then
      resume(self, connection)
    end
  end
  while readable[self.listener] do
    local tcp = self.listener:accept()
    if not tcp then
      return
    end
    local link = Link.new(tcp)
    self.accepted = self.accepted + 1
    self.connections[self.accepted] = { link = link, thread = coroutine.create(converse) }
    resume(self, self.accepted, self, link, self.accepted)
  end
end

function Peer:is_connected(request)
  return self.connections[request.connection] ~= nil
end

-- Serves, and calls the field `meanwhile`, until the condition holds.
function Peer:till(what, condition, seconds)
  return wait.till(what, condition, seconds, function()
    self:serve()
    if self.meanwhile then
      self.meanwhile()
    end
  end)
end

function Peer:next()
  return self:till("a request", function()
    return table.remove(self.waiting, 1)
  end)
end

function Peer:close()
  self.listening = false
  self.listener:close()
  self:drop_connections()
end

return Peer
