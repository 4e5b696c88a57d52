-- One accepted connection, used from a coroutine. A wait yields the socket, "r" or "w", and a
-- deadline. A broken connection raises Link.BROKEN.
local native = require("synapsys.native")

local Link = {}
Link.__index = Link

Link.BROKEN = {}

function Link.new(tcp)
  tcp:settimeout(0)
  tcp:setoption("tcp-nodelay", true)
  return setmetatable({ tcp = tcp, socket = tcp }, Link)
end

local function await(self, problem, usual_mode)
  local mode = ({ timeout = usual_mode, wantread = "r", wantwrite = "w" })[problem]
  if not mode then
    error(Link.BROKEN)
  end
  coroutine.yield(self.socket, mode, math.huge)
end

function Link:sleep(seconds)
  coroutine.yield(nil, nil, native.now() + seconds)
end

-- `tls` has `certificate` and `key`, and `client_ca` if clients must present one of their own.
function Link:handshake(tls)
  self.socket = assert(require("ssl").wrap(self.tcp, {
    mode = "server",
    protocol = tls.protocol or "any",
    certificate = tls.certificate,
    key = tls.key,
    cafile = tls.client_ca,
    verify = tls.client_ca and { "peer", "fail_if_no_peer_cert" } or "none",
    options = { "no_ticket" },
  }))
  self.socket:settimeout(0)
  while true do
    local done, problem = self.socket:dohandshake()
    if done then
      return
    elseif not problem:find("^want") then
      self:sleep(10) -- a close could overtake the alert that says why
    end
    await(self, problem, "r")
  end
end

-- A line, or so many bytes.
function Link:read(size)
  local pieces, got = {}, 0
  while size ~= got do
    local whole, problem, part = self.socket:receive(size and size - got or "*l")
    pieces[#pieces + 1] = whole or part
    if whole then
      break
    end
    got = got + #part
    await(self, problem, "r")
  end
  return table.concat(pieces)
end

function Link:write(text)
  local sent = 0
  while sent < #text do
    local last, problem, last_of_part = self.socket:send(text, sent + 1)
    sent = last or last_of_part
    if not last then
      await(self, problem, "w")
    end
  end
end

-- Gives way until it is resumed, or the client hangs up.
function Link:idle()
  local _, problem = self.socket:receive(1)
  await(self, problem, "r")
end

-- Takes whatever comes, and says nothing, until the peer gives up.
function Link:ignore()
  while true do
    self:read(65536)
  end
end

-- Makes the close a TCP reset. Only the plain socket has options, so it borrows the descriptor.
function Link:reset_on_close()
  local own = self.tcp:getfd()
  self.tcp:setfd(self.socket:getfd())
  self.tcp:setoption("linger", { on = true, timeout = 0 })
  self.tcp:setfd(own)
end

function Link:close()
  self.socket:close()
end

return Link
