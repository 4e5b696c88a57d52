-- A whole worker program at rest, beside a bare libcurl loop that posts the same bytes each second.
local Child = require("spec.support.child")
local Peer = require("spec.support.peer")
local Rig = require("spec.sdk.rig")
local measure = require("bench.measure")
local native = require("synapsys.native")
local system = require("spec.support.system")

local BEATS = 15
local FLOOR = ", against a bare libcurl loop"

local WORKER = [[
  local worker = require("synapsys").new({
    core_url = %q, core_token = "bench", worker_name = "shop", heartbeat_interval = 1,
  })
  local function body() end
  for index = 1, %d do worker:progressive("process-" .. index, body) end
  worker:run()
]]

local function cpu_ms(child)
  local total = 0
  for thread in require("lfs").dir("/proc/" .. child.pid .. "/task") do
    local path = ("/proc/%d/task/%s/schedstat"):format(child.pid, thread)
    total = total + (tonumber(thread) and system.read(path):match("%d+") / 1e6 or 0)
  end
  return total
end

local function private_mib(child)
  return system.read("/proc/" .. child.pid .. "/status"):match("RssAnon:%s*(%d+)") / 1024
end

local function serve_until(core, moment)
  core:till("a moment", function()
    return native.now() >= moment
  end)
end

local function steady_rows(rows, what, count, cpu_goal, memory_goal)
  local reply, request_text
  local core = Peer.new(function(request)
    if request.method == "POST" and not reply then
      request_text = request.body
      reply = request.body:gsub('"ackToken":0', '%0,"desiredState":"idle","desiredToken":0')
    end
    request:respond(200, reply or "{}")
    request.body = nil
  end)
  local worker = Child.lua(WORKER:format(core.url, count))
  core:till("the first beat", function()
    return reply
  end)
  -- Half a beat apart, so that neither warms the processor's caches for the other.
  serve_until(core, native.now() + 0.5)
  local path = system.write(worker.folder .. "/beat.json", request_text)
  local floor = Child.start({ "build/bench/floor", core.url, path, 1000, 1 })

  local costs = { [worker] = {}, [floor] = {} }
  serve_until(core, native.now() + 2.25)
  for _ = 1, BEATS do
    local before = { [worker] = cpu_ms(worker), [floor] = cpu_ms(floor) }
    serve_until(core, native.now() + 1.003)
    for child, list in pairs(costs) do
      list[#list + 1] = cpu_ms(child) - before[child]
    end
  end
  local least, ours = measure.percentile(costs[floor], 0.5), measure.percentile(costs[worker], 0.5)
  rows[#rows + 1] = {
    what = "CPU per steady beat, " .. what .. FLOOR,
    unit = "ms",
    floor = least,
    measured = ours,
    ratio = ours / least,
    at_most = cpu_goal,
  }
  least, ours = private_mib(floor), private_mib(worker)
  rows[#rows + 1] = {
    what = "Private memory, " .. what .. FLOOR,
    unit = "MiB",
    floor = least,
    measured = ours,
    excess = ours - least,
    at_most = memory_goal,
  }
  worker:close()
  floor:close()
  core:close()
end

return function()
  local rows = {}
  steady_rows(rows, "12 processes", 12, 1.5, 0.75)
  steady_rows(rows, "1,000 processes", 1000, 2, 2)
  steady_rows(rows, "10,000 processes", 10000)
  local rig = measure.running(1, function()
    io.write((("x"):rep(80) .. "\n"):rep(40000))
  end, { heartbeat_interval = 1 })
  local most = 0
  while rig.worker:status().lines_queued > 0 do
    most = math.max(most, #rig:answer().logs)
  end
  local what = "80-byte lines in the largest beat of a burst"
  rows[#rows + 1] = { what = what, unit = "lines", measured = most, at_least = 25000 }
  Rig.close_all()
  return rows
end
