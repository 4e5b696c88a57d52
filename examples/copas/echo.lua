-- A Copas echo server, and a process that checks it with three connections at once.
--
--   luajit examples/copas/echo.lua [PORT]
local copas = require("copas")
local socket = require("socket")
local worker = require("synapsys").new({ worker_name = "echo" })

local port, serving = tonumber(arg[1] or 7000), true

copas.addserver(assert(socket.bind("127.0.0.1", port)), function(client)
  copas.send(client, (copas.receive(client) or "") .. "\n")
end)

worker:progressive("check", function(ctx)
  local echoes = ctx:map({ "one", "two", "three" }, function(word)
    local connection = assert(socket.connect("127.0.0.1", port))
    ctx:defer(function()
      connection:close()
    end)
    connection:settimeout(0)
    copas.send(connection, word .. "\n")
    return copas.receive(connection)
  end)
  print("it echoed " .. table.concat(assert(echoes), ", "))
end)

-- Copas handles no signals, so an operator ends this server.
worker:progressive("quit", function()
  serving = false
end)

assert(require("synapsys.host.copas").attach(worker))
while serving do
  copas.step()
end
assert(worker:shutdown())
