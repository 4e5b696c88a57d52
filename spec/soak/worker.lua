-- The worker under soak. Its standard output is the record that Core's logs are checked against.
-- Arguments: the number of processes, the seed, and a file whose appearance ends it.
local allocated = require("spec.soak.allocated")
local native = require("synapsys.native")
local synapsys = require("synapsys")

local count, seed, end_file = tonumber(arg[1]), tonumber(arg[2]), arg[3]
local BURST_LINES, BURST_CHANCE = 8000, 0.0003
local FLOOD_LINES, STEADY_BURST_SECONDS = 20000, 40

math.randomseed(seed)

local worker = synapsys.new({
  worker_name = "soak",
  heartbeat_interval = 1,
  eager_heartbeats = true,
  request_timeout = 2,
  log_queue_bytes = 512 * 1024, -- so that bursts overflow it
  log_level = "silent",
})

local next_burst = native.now() + STEADY_BURST_SECONDS / 4

local function speaker(ctx)
  local number = 0
  return function(word)
    number = number + 1
    print(("%s %s %d %s"):format(ctx.name, ctx.run_id, number, word))
  end
end

-- Some come by the clock, so that even a short soak has them while Core is slow and after.
local function is_time_for_a_burst()
  local is_due = native.now() > next_burst
  next_burst = is_due and next_burst + STEADY_BURST_SECONDS or next_burst
  return is_due or math.random() < BURST_CHANCE
end

local function body(steps)
  return function(ctx)
    local say = speaker(ctx)
    say("begins")
    ctx:defer(function()
      ctx:sleep(math.random() * 2) -- long enough for the next start to arrive meanwhile
      say("ends")
    end)
    for _ = 1, steps do
      for _ = 1, is_time_for_a_burst() and BURST_LINES or 1 do
        say("works")
      end
      ctx:sleep(math.random())
    end
    if math.random() < 0.2 then
      say("fails")
      return nil, "planned failure"
    end
  end
end

for index = 1, count do
  if index % 2 == 0 then
    worker:endless("job" .. index, body(math.huge))
  else
    worker:progressive("job" .. index, body(index % 10))
  end
end

-- These two are started just before the shutdown.
worker:endless("job" .. count + 1, function(ctx)
  local say = speaker(ctx)
  say("begins")
  ctx:wait(math.huge)
  for _ = 1, FLOOD_LINES do
    say("works")
  end
  say("ends")
end)
worker:endless("stubborn", function(ctx)
  ctx:shield(ctx.sleep, ctx, math.huge)
end)

local function report()
  local status, busy = worker:status(), 0
  for _, process in pairs(status.processes) do
    busy = busy + ((process.state == "running" or process.state == "stopping") and 1 or 0)
  end
  collectgarbage()
  local memory = ("heap=%.0f allocated=%d"):format(collectgarbage("count"), allocated())
  io.stderr:write(("%s queued=%d busy=%d\n"):format(memory, status.lines_queued, busy))
end

assert(worker:start())
repeat
  local report_at = native.now() + 1
  while native.now() < report_at do
    native.is_ready(worker:pollfd(), "r", math.min(worker:timeout() or 1, 1))
    worker:step()
  end
  report()
until os.remove(end_file)
assert(select(3, worker:shutdown("5s"))[1] == "stubborn")
io.stderr:write("dropped in all: ", worker:status().lines_dropped, "\n")
