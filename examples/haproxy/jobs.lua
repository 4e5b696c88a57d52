-- A process that asks HAProxy's own front end for its page, with HAProxy's sockets.
-- luacheck: read globals core
local host = require("synapsys.host")
local worker = require("synapsys").new({ worker_name = "edge" })

local function status_line(port)
  local connection = core.tcp()
  connection:settimeout(2)
  assert(connection:connect("127.0.0.1", port))
  connection:send("GET / HTTP/1.0\r\n\r\n")
  local line = connection:receive("*l")
  connection:close()
  return line
end

worker:progressive("check_front_end", function()
  core.Info("the front end says " .. host.call(status_line, tonumber(os.getenv("PORT"))))
end)

require("adapter").attach(worker)
