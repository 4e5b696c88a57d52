-- The gateway's process. Each connection to its control port brings new settings, or null, and
-- is told of the requests so far.
local Peer = require("spec.support.peer")
local client = require("spec.support.http_client")
local json = require("synapsys.json")
local socket = require("socket")

local settings, requests = {}, json.array()

local server = Peer.new(function(request)
  request.noted.body = #request.body < 65536 and request.body or nil
  if not settings.upstream then
    return request:respond(200, "{}")
  end
  local path = request.path:gsub("^http://[^/]+", "") -- as a proxy is asked
  local headers = { authorization = request.headers.authorization }
  local status, reply =
    client.request(request.method, settings.upstream .. path, request.body, headers)
  request:respond(status, reply)
end)

function server.greet(link)
  if settings.mute then
    link:ignore()
  elseif settings.tls then
    link:handshake(settings.tls)
  end
end

function server.fault(request)
  local spared = settings.only_reused and not request.reused
  request.noted = { fault = not spared and settings.fault or "none" }
  for name in ("connection reused method path headers size"):gmatch("%S+") do
    request.noted[name] = request[name]
  end
  requests[#requests + 1] = request.noted
  return request.noted.fault
end

local control = assert(socket.bind("127.0.0.1", 0))
control:settimeout(0)
print(("ports %d %s."):format(server.port, (select(2, control:getsockname()))))
io.stdout:flush()

while true do
  server:serve(60, control)
  local spec = control:accept()
  if spec then
    local order = json.decode(assert(spec:receive("*l")))
    if order ~= json.null then
      settings = order
      server:set_listening(not settings.refuse)
      if settings.drop then
        server:drop_connections()
      end
    end
    spec:send(assert(json.encode(requests)))
    spec:close()
  end
end
