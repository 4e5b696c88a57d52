-- The processes that run in every host. They print their results, as `RESULT index value`.
-- Luanti's sandbox has no `require`, so this file needs nothing but its arguments.
local LINE = ("x"):rep(80)
local LONG_LINE = ("ж"):rep(4000)
local MOST_ROUNDS, FEWEST_ROUNDS, SECONDS_EACH = 41, 3, 0.1

local hosts_print = print -- this file is loaded before the worker tees it

local function nothing() end

local function list(count, item)
  local items = {}
  for index = 1, count do
    items[index] = item
  end
  return items
end

local SMALL, LARGE = { done = 3, total = 10 }, { rows = list(100, { id = 17, title = "An order" }) }
local THOUSAND = list(1000, true)

local function get(ctx, path, bytes)
  assert(#assert(ctx:request(os.getenv("FILES_URL") .. path)).body == bytes)
end

-- Its name, the calls in a round, and one call. A round of quick calls fits in a step's budget.
-- stylua: ignore
local FEATURES = {
  { "The host's own 80-byte `print`", 100, function() hosts_print(LINE) end },
  { "A captured 80-byte `print`", 100, function() print(LINE) end },
  { "A captured `print` of 8 KB", 10, function() print(LONG_LINE) end },
  { "`ctx:log` of 80 bytes", 100, function(ctx) ctx:log("info", LINE) end },
  { "`ctx:log` of 8 KB", 10, function(ctx) ctx:log("info", LONG_LINE) end },
  { "`ctx:checkpoint()`", 5000, function(ctx) ctx:checkpoint() end },
  { "`ctx:sleep(0)`", 20, function(ctx) ctx:sleep(0) end },
  { "`ctx:sleep` of 1 ms", 1, function(ctx) ctx:sleep(0.001) end },
  { "Spawn and wait", 20, function(ctx) ctx:spawn(nothing):wait() end },
  { "`ctx:map` of 1,000 items, all at once", 1, function(ctx)
    ctx:map(THOUSAND, function() ctx:sleep(0) end, { limit = 1000 })
  end },
  { "`ctx:timeout` around nothing", 200, function(ctx) ctx:timeout(60, nothing) end },
  { "`ctx:timeout` of 1 ms that expires", 1, function(ctx)
    ctx:timeout(0.001, ctx.sleep, ctx, 60)
  end },
  { "`ctx:request` for 80 bytes", 1, function(ctx) get(ctx, "/small", 80) end },
  { "`ctx:request` for 1 MB", 1, function(ctx) get(ctx, "/large", 1e6) end },
  { "`ctx:exec` of `true`", 1, function(ctx) assert(ctx:exec({ "/bin/true" })) end },
  { "`ctx:exec` that returns 1 MB", 1, function(ctx)
    assert(#assert(ctx:exec({ os.getenv("WRITER") }, { stdout = "return" })).stdout == 1e6)
  end },
  { "`ctx:progress` of two numbers", 100, function(ctx) ctx:progress(SMALL) end },
  { "`ctx:progress` of 100 records", 10, function(ctx) ctx:progress(LARGE) end },
}

local function median_seconds(ctx, now, count, call)
  local times, finish = {}, now() + SECONDS_EACH
  repeat
    local began = now()
    for _ = 1, count do
      call(ctx)
    end
    times[#times + 1] = (now() - began) / count
  until #times == MOST_ROUNDS or #times >= FEWEST_ROUNDS and now() > finish
  table.sort(times)
  return times[math.ceil(#times / 2)]
end

-- RUNS bodies start. The last times the features if it is asked to, and then ends the worker.
local function register(worker, now, loaded_at)
  local runs, begun = tonumber(os.getenv("RUNS")), 0
  local function body(ctx)
    begun = begun + 1
    if begun == runs then
      local results = { ("RESULT start %.9f"):format(now() - loaded_at) }
      for index, feature in ipairs(os.getenv("FEATURES") and FEATURES or {}) do
        local seconds = median_seconds(ctx, now, feature[2], feature[3])
        results[#results + 1] = ("RESULT %d %.12f"):format(index, seconds)
      end
      print(table.concat(results, " "), ("RESULT asked %.9f"):format(now()))
      worker:shutdown()
    end
    ctx:sleep("1h")
  end
  for index = 1, runs do
    worker:endless("p" .. index, body)
  end
  return worker
end

return { FEATURES = FEATURES, register = register }
