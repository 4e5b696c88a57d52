-- How long the host waits. A reply is timed from its sending, so loopback's delay is included.
local LocalCore = require("spec.support.local_core")
local Rig = require("spec.sdk.rig")
local measure = require("bench.measure")
local native = require("synapsys.native")

-- Several workers take turns, since each may beat only every 100 ms.
local WORKERS, ROUNDS = 20, 25

local function row(what, times)
  local p99 = measure.percentile(times, 0.99)
  return { what = what .. ", p99", unit = "ms", measured = p99, at_most = 1 }
end

-- The native thread holds the lock longest when it copies a full batch and every process's state.
local function longest_print()
  local core = LocalCore.new()
  local worker = require("synapsys").new({
    core_url = core.url,
    core_token = core.token,
    worker_name = "bench",
    heartbeat_interval = 1,
    eager_heartbeats = true,
    log_level = "silent",
  })
  local line, longest, done = ("x"):rep(80), 0, false
  worker:progressive("flood", function()
    collectgarbage("stop")
    local finish = native.now() + 4
    repeat
      local began = native.now()
      print(line)
      longest = math.max(longest, native.now() - began)
    until began > finish
    collectgarbage("restart")
    done = true
  end)
  for index = 2, 10000 do
    worker:progressive("p" .. index, print)
  end
  assert(worker:start())
  core:start("flood")
  while not done do
    native.is_ready(worker:pollfd(), "r", 1)
    worker:step()
  end
  worker:shutdown(0)
  core:close()
  local what = "Longest `print` in a flood, with 10,000 processes and full beats"
  return { what = what, unit = "ms", measured = longest * 1e3, at_most = 16 }
end

return function()
  local rigs = {}
  local ran_at
  for index = 1, WORKERS do
    rigs[index] = Rig.new({ heartbeat_interval = "1h" })
    rigs[index].worker:endless("job", function(ctx)
      ran_at = native.now()
      ctx:wait("1h")
      ran_at = native.now()
    end)
    rigs[index]:start()
  end
  local reply = '{"processes":[{"name":"job","desiredState":"%s","desiredToken":%d,"runId":1}]}'
  local times = { running = {}, stopping = {} }
  for token = 1, 2 * ROUNDS do
    local desired = token % 2 == 1 and "running" or "stopping"
    for _, rig in ipairs(rigs) do
      rig:beat()
    end
    collectgarbage()
    for _, rig in ipairs(rigs) do
      local sent_at = native.now()
      ran_at = nil
      rig:respond(200, reply:format(desired, token))
      repeat
        native.is_ready(rig.worker:pollfd(), "r", 1)
        rig.worker:step()
      until ran_at
      table.insert(times[desired], (ran_at - sent_at) * 1e3)
    end
  end
  Rig.close_all()
  return {
    row("From Core's reply to the body's first line", times.running),
    row("From Core's stop to a sleeping body's waking", times.stopping),
    longest_print(),
  }
end
