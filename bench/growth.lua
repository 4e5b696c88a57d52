-- Cost per item at ten times the usual size. A ratio near 1 means that it grows with the work.
local Rig = require("spec.sdk.rig")
local measure = require("bench.measure")
local native = require("synapsys.native")
local settings = require("synapsys.options.settings")
local synapsys = require("synapsys")

local OPTIONS = { core_url = "http://127.0.0.1", worker_name = "shop" }

local function microseconds_each(count, fn)
  collectgarbage()
  local began = native.now()
  fn()
  return (native.now() - began) / count * 1e6
end

local function registering(count)
  local worker = synapsys.new(OPTIONS)
  return microseconds_each(count, function()
    for index = 1, count do
      worker:progressive("p" .. index, print)
    end
  end)
end

-- The native thread's share, with no network: reading the reply and composing the next request.
local function changing_beat(count)
  local processes, entries = {}, {}
  for index = 1, count do
    processes[index] = { name = "p" .. index }
    entries[index] = ('{"name":"p%d","type":"endless","currentState":"idle","ackToken":0,'):format(
      index
    ) .. '"desiredState":"stopping","desiredToken":1,"runId":1798909427896010573}'
  end
  local engine = native.engine(settings.resolve(OPTIONS), processes, count)
  local reply = '{"processes":[' .. table.concat(entries, ",") .. "]}"
  engine:compose()
  return microseconds_each(count, function()
    assert(engine:receive(reply))
    engine:compose()
  end)
end

local function with_sleepers(fn)
  return function(count)
    local first, last
    collectgarbage() -- or the heap of a large round would spare a small one its collections
    local rig = measure.running(count, function(ctx)
      last = native.now()
      first = first or last
      ctx:sleep("1h")
    end)
    local cost = fn(rig.worker, count, last - first)
    Rig.close_all()
    return cost
  end
end

local starting = with_sleepers(function(_, count, seconds)
  return seconds / count * 1e6
end)

local reading_status = with_sleepers(function(worker, count)
  return microseconds_each(count, function()
    worker:status()
  end)
end)

local stopping = with_sleepers(function(worker, count)
  return microseconds_each(count, function()
    worker._service.supervisor:shut_down(60)
    while worker._service.supervisor.in_flight > 0 do
      worker:step()
    end
  end)
end)

-- Overflow has to find the largest of all the backlogs.
local function flooding(count)
  local lines, sent = (("x"):rep(80) .. "\n"):rep(10), 0
  local rig = measure.running(count, function()
    while true do
      io.write(lines)
      sent = sent + 10
      coroutine.yield()
    end
  end)
  rig.worker:step(0.05)
  sent = 0
  local total = microseconds_each(1, function()
    rig.worker:step(0.05)
  end)
  Rig.close_all()
  return total / sent
end

return function()
  local rows = {}
  for index, case in ipairs({
    { "Registering a process", registering },
    { "A process's share of a beat in which all change", changing_beat },
    { "Starting a run", starting, at_most = 1.5 },
    { "Stopping a run", stopping },
    { "A process's share of `worker:status()`", reading_status },
    { "A line while every run floods the queue", flooding },
  }) do
    local what = case[1] .. ", among 10,000, against the same among 1,000"
    rows[index] = measure.compare(what, "µs", function()
      return case[2](1000)
    end, function()
      return case[2](10000)
    end, case.at_most or 2)
  end
  return rows
end
