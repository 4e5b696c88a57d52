-- A peer in a process of its own, which passes requests on to `upstream` or answers 200.
local Child = require("spec.support.child")
local json = require("synapsys.json")
local native = require("synapsys.native")
local socket = require("socket")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local Gateway = {}
Gateway.__index = Gateway

-- `usual` holds the settings that `set` starts from.
function Gateway.start(usual)
  local child = Child.start({ system.lua, "spec/faults/support/gateway_main.lua" })
  local port, control = child:prints("ports (%d+ %d+)%."):match("(%d+) (%d+)")
  local self = { child = child, port = tonumber(port), control = tonumber(control), usual = usual }
  setmetatable(self, Gateway):set({})
  return self
end

local function ask(self, order)
  local control = assert(socket.connect("127.0.0.1", self.control), self.child:stderr())
  control:send(json.encode(order) .. "\n")
  local answer = control:receive("*a")
  control:close()
  return json.decode(assert(answer, self.child:stderr()))
end

-- Behaves as usual, but for these changes:
--   fault        one of spec.support.faults, for each request
--   only_reused  spare the first request on each connection
--   refuse       close the port and every connection
--   mute         accept connections and never say a word
--   tls          as Link:handshake takes it
--   drop         close the connections that are open now
function Gateway:set(changes)
  local settings = {}
  for _, layer in ipairs({ self.usual, changes }) do
    for name, value in pairs(layer) do
      settings[name] = value
    end
  end
  ask(self, settings)
end

function Gateway:url(host)
  local scheme = self.usual.tls and "https" or "http"
  return ("%s://%s:%d"):format(scheme, host or "127.0.0.1", self.port)
end

-- The requests so far that have these fields, such as { method = "POST", fault = "reset" }.
function Gateway:requests(fields)
  local found = {}
  for _, request in ipairs(ask(self, json.null)) do
    local matches = true
    for name, value in pairs(fields or {}) do
      matches = matches and request[name] == value
    end
    found[#found + 1] = matches and request or nil
  end
  return found
end

-- Waits for so many more such requests.
function Gateway:awaits(count, fields)
  local target = #self:requests(fields) + count
  wait.till(count .. " more requests", function()
    native.sleep(0.05)
    return #self:requests(fields) >= target
  end, 40)
end

function Gateway:close()
  self.child:close()
end

return Gateway
