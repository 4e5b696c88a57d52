-- Tasks, timeouts and the scheduler's fairness.
local Rig = require("spec.sdk.rig")
local measure = require("bench.measure")
local native = require("synapsys.native")

local COUNT = 20000

local function nothing() end

local function in_body(statement, count, ...)
  local timer, first, second = measure.timer(statement, count), ...
  return function()
    return measure.in_body(function(ctx)
      return timer(ctx, first, second)
    end)
  end
end

local function floor_of(statement, ...)
  local timer, first, second, third = measure.timer(statement, COUNT), ...
  return function()
    return timer(first, second, third)
  end
end

local function call_rows()
  local new_coroutine = floor_of("a(b(c))", coroutine.resume, coroutine.create, nothing)
  -- LuaJIT would compile a pcall of an empty function away, so there both sides call into C.
  local called = jit and native.can_yield or nothing
  local protected_call = floor_of("pcall(a)", called)
  local items = {}
  for index = 1, 1000 do
    items[index] = index
  end
  local mapping = in_body("a:map(b, c)", 20, items, nothing)
  return {
    measure.compare(
      "Spawn and wait, against a new coroutine run to its end",
      "ns",
      new_coroutine,
      in_body("a:spawn(b):wait()", COUNT, nothing),
      5
    ),
    measure.compare(
      "`ctx:timeout` around nothing, against `pcall`",
      "ns",
      protected_call,
      in_body("a:timeout(60, b)", COUNT, called),
      10
    ),
    measure.compare(
      "`ctx:retry` that succeeds at once, against `pcall`",
      "ns",
      protected_call,
      in_body("a:retry(nil, b)", COUNT, called)
    ),
    measure.compare(
      "An item of `ctx:map`, against a new coroutine",
      "ns",
      new_coroutine,
      function()
        return mapping() / #items
      end
    ),
  }
end

local function heap_bytes()
  for _ = 1, 4 do -- a stack shrinks by half at most in each
    collectgarbage()
  end
  return collectgarbage("count") * 1024
end

local function bytes_of_coroutine()
  local threads, before = {}, heap_bytes()
  for index = 1, 2000 do
    threads[index] = coroutine.create(function()
      coroutine.yield()
    end)
    coroutine.resume(threads[index])
  end
  return (heap_bytes() - before) / #threads
end

local function bytes_of_task()
  return measure.in_body(function(ctx)
    local before = heap_bytes()
    for _ = 1, 2000 do
      ctx:spawn(function()
        ctx:sleep("1h")
      end)
    end
    ctx:sleep("50ms")
    return (heap_bytes() - before) / 2000
  end)
end

-- The difference between a worker whose runs sleep and one whose runs have ended.
local function bytes_of_run()
  local function with(body)
    local before = heap_bytes()
    local rig = measure.running(2000, body, { log_level = "warn" })
    rig.worker:step(1)
    local bytes = heap_bytes() - before
    Rig.close_all()
    return bytes / 2000
  end
  return with(function(ctx)
    ctx:sleep("1h")
  end) - with(nothing)
end

local function lateness_row()
  local lateness = {}
  local rig = measure.running(201, function(ctx)
    while ctx.name == "p1" do
      local began = native.now()
      ctx:sleep(0.01)
      lateness[#lateness + 1] = (native.now() - began - 0.01) * 1e3
    end
    measure.keep_busy(ctx)
  end)
  lateness = {}
  while #lateness < 200 do
    rig.worker:step()
  end
  Rig.close_all()
  return {
    what = "How late a 10 ms sleep ends beside 200 busy bodies, p99",
    unit = "ms",
    measured = measure.percentile(lateness, 0.99),
    at_most = 2,
  }
end

return function()
  local rows = call_rows()
  for _, case in ipairs({ { "task", bytes_of_task }, { "run", bytes_of_run } }) do
    local what = "Lua memory of a sleeping " .. case[1] .. ", against a suspended coroutine"
    rows[#rows + 1] = measure.compare(what, "B", bytes_of_coroutine, case[2], 3)
  end
  rows[#rows + 1] = lateness_row()
  return rows
end
