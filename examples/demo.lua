-- Plays the operator: runs worker.lua under `synapsys dev`, starts and stops its jobs over HTTP,
-- and prints what Core received. `make demo` runs it from the project's root.
local http = require("socket.http")
local json = require("synapsys.json") -- run ids are too long for other decoders
local ltn12 = require("ltn12")
local socket = require("socket")

local PATIENCE = 10

local function wait_for(what, condition)
  local deadline = socket.gettime() + PATIENCE
  repeat
    local result = condition()
    if result then
      return result
    end
    socket.sleep(0.02)
  until socket.gettime() > deadline
  error("gave up waiting for " .. what, 0)
end

local function call(method, url, body)
  local chunks = {}
  local _, status = http.request({
    method = method,
    url = url,
    headers = { ["Content-Length"] = #(body or "") },
    source = body and ltn12.source.string(body),
    sink = ltn12.sink.table(chunks),
  })
  assert(status == 200 or status == 204, ("%s %s: %s"):format(method, url, status))
  return (json.decode(table.concat(chunks)))
end

local function operate(url, tailed)
  local function process(name)
    for _, entry in ipairs(call("GET", url .. "/api/processes").processes) do
      if entry.name == name then
        return entry
      end
    end
  end

  local function command(name, desired)
    local path = ("/api/processes/%d/desired-state"):format(process(name).id)
    print(('\nPUT %s {"desiredState":"%s"}'):format(path, desired))
    call("PUT", url .. path, json.encode({ desiredState = desired }))
  end

  local function reaches(name, state)
    local entry = wait_for(name .. " to be " .. state, function()
      local found = process(name)
      return found
        and found.ackToken == found.desiredToken
        and found.currentState == state
        and found
    end)
    local run = entry.runId and ", run " .. tostring(entry.runId) or ""
    print(("  %s (%s) is %s%s"):format(name, entry.type, state, run))
    return tostring(entry.runId)
  end

  local printed = {}
  local function prints(run_id, pattern)
    wait_for("a line like " .. pattern, function()
      local path = ("/api/executions/%s/logs?after=%d"):format(run_id, printed[run_id] or 0)
      local found = false
      for _, line in ipairs(call("GET", url .. path).logs) do
        print(("    %2d %s  %s"):format(line.sequence, line.source, line.message))
        printed[run_id], found = line.sequence, found or line.message:find(pattern)
      end
      return found
    end)
  end

  print("The local Core is at " .. url .. ", and examples/worker.lua reports:")
  reaches("checksum", "idle")
  reaches("tail", "idle")
  reaches("clock", "idle")

  command("clock", "running")
  local clock = reaches("clock", "running")
  prints(clock, "%d:%d%d:%d%d")

  command("checksum", "running")
  prints(reaches("checksum", "idle"), "^%x+  ")

  command("tail", "running")
  local run_id = reaches("tail", "running")
  prints(run_id, "^following")
  local file = assert(io.open(tailed, "a"))
  file:write("order 1041 paid\norder 1042 shipped\n")
  file:close()
  prints(run_id, "shipped$")

  command("tail", "stopping")
  reaches("tail", "idle")
  prints(run_id, "^closed")

  command("clock", "stopping") -- a shell loop, which ran beside the others all along
  reaches("clock", "idle")
  prints(clock, "%d:%d%d:%d%d")
end

io.stdout:setvbuf("line")
local tailed = os.tmpname()
local launch = "echo $$; CHECKSUM_FOLDER=csrc/server TAIL_FILE=%s "
  .. "exec %s bin/synapsys dev --port 0 examples/worker.lua"
local dev = assert(io.popen(launch:format(tailed, arg[-1])))
local pid = dev:read("*l")

local ok, problem = pcall(function()
  operate(assert((dev:read("*l") or ""):match("http://%S+"), "synapsys dev did not start"), tailed)
end)

os.execute("kill " .. pid)
dev:read("*a")
local clean = dev:close()
os.remove(tailed)
assert(ok, problem)
assert(clean, "synapsys dev did not shut down cleanly")
print("\nThe worker and the local Core have shut down. To try the console, run: make dev")
