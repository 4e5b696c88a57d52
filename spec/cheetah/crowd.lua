-- Posts messages so that a host finds them all waiting at once.
local socket = require("socket")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local REQUEST = "POST /cheetah/returns HTTP/1.1\r\nHost: localhost\r\n"
  .. "Authorization: Bearer alice-secret\r\nContent-Length: %d\r\n\r\n%s"

local function status_of(connection)
  local status, length = assert(connection:receive()):match(" (%d+) "), nil
  repeat
    local line = assert(connection:receive())
    length = line:lower():match("^content%-length: (%d+)") or length
  until line == ""
  assert(connection:receive(tonumber(length)))
  return tonumber(status)
end

local crowd = {}

-- `pid` is the process that serves the port. Returns the statuses.
function crowd.post(port, pid, texts)
  local connections, statuses = {}, {}
  for index in ipairs(texts) do
    connections[index] = assert(socket.connect("127.0.0.1", port))
    connections[index]:settimeout(30)
    assert(connections[index]:send(REQUEST:format(1, "?")))
    assert(status_of(connections[index]) == 400) -- so the connection has been accepted
  end
  system.shell("kill -s STOP " .. pid)
  wait.till("the host to stop", function()
    return system.shell("ps -o state= -p " .. pid):find("T")
  end)
  for index, text in ipairs(texts) do
    assert(connections[index]:send(REQUEST:format(#text, text)))
  end
  system.shell("kill -s CONT " .. pid)
  for index, connection in ipairs(connections) do
    statuses[index] = status_of(connection)
    connection:close()
  end
  return statuses
end

-- The commits in an SQLite file's write-ahead log: only their frames give the database's size.
function crowd.commits(path)
  local LOG_HEADER, FRAME = 32, 24 + 4096
  local log, count = system.read(path .. "-wal"), 0
  for frame = LOG_HEADER, #log - FRAME, FRAME do
    count = count + (log:sub(frame + 5, frame + 8) == "\0\0\0\0" and 0 or 1)
  end
  return count
end

return crowd
