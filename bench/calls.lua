-- The public calls and the scheduler.
local Rig = require("spec.sdk.rig")
local measure = require("bench.measure")
local native = require("synapsys.native")
local synapsys = require("synapsys")

-- LuaJIT compiles string.len away, so there the floor is a call of the cheapest C function.
local FLOOR_NAME = "a trivial C call"
local call_floor = measure.timer("a(b)", 1000000)
local function cheapest_call()
  return call_floor(jit and native.can_yield or string.len, "text")
end

local function context_row(what, statement, count, goal)
  local timer = measure.timer(statement, count)
  return measure.compare(what .. ", against " .. FLOOR_NAME, "ns", cheapest_call, function()
    return measure.in_body(function(ctx)
      return timer(ctx, function() end, synapsys)
    end, { logger = function() end })
  end, goal)
end

local function idle_step_row(what, sleepers)
  local rig = measure.running(sleepers, function(ctx)
    ctx:sleep("1h")
  end)
  local step = measure.timer("a:step()", 1000000)
  local row = measure.compare(what .. ", against " .. FLOOR_NAME, "ns", cheapest_call, function()
    return step(rig.worker)
  end, not jit and 6 or nil)
  Rig.close_all()
  return row
end

local function switch_row(what, sleeps, goal)
  local switches, resume = 0, measure.timer("a(b)", 300000)
  local function yielder()
    while true do
      switches = switches + 1
      coroutine.yield()
    end
  end
  local function sleeper(ctx)
    while true do
      switches = switches + 1
      ctx:sleep(0)
    end
  end
  local bare = coroutine.create(yielder)
  local rig = measure.running(10, sleeps and sleeper or yielder)
  local row = measure.compare(what .. ", against a bare resume and yield", "ns", function()
    return resume(coroutine.resume, bare)
  end, function()
    local began, before = native.now(), switches
    rig.worker:step(0.03)
    return (native.now() - began) / (switches - before) * 1e9
  end, goal)
  Rig.close_all()
  return row
end

local function budget_row()
  local rig = measure.running(100, measure.keep_busy)
  local times = {}
  for index = 1, 1000 do
    local began = native.now()
    rig.worker:step(0.002)
    times[index] = (native.now() - began) * 1e3
  end
  Rig.close_all()
  local p99 = measure.percentile(times, 0.99)
  local what = "`step` with 100 busy bodies, p99, against its budget"
  return measure.row(what, "ms", 2, p99, 1.25)
end

return function()
  local rows = {
    context_row("`ctx:checkpoint()`", "a:checkpoint()", 1000000, not jit and 2.5 or nil),
    context_row("`ctx:stopping()`", "a:stopping()", 300000),
    context_row("`ctx:defer(fn)`", "a:defer(b)", 100000),
    context_row("`ctx:log` of two values", "a:log('info', 'rows', 12)", 30000),
    context_row("`ctx:progress` without `returns`", "a:progress({ done = _ })", 100000),
    idle_step_row("An idle `step` with 10 sleeping bodies", 10),
    idle_step_row("An idle `step` with 10,000 sleeping bodies", 10000),
    switch_row("Switching between 10 ready bodies", false, 4),
    switch_row("Switching by `ctx:sleep(0)`", true, 4),
    budget_row(),
  }
  if not jit then -- LuaJIT lifts these out of the loop, which leaves nothing to time
    table.insert(rows, 3, context_row("`ctx:shield(fn)`", "a:shield(b)", 100000))
    table.insert(rows, 3, context_row("`synapsys.current()`", "c.current()", 300000))
  end
  return rows
end
