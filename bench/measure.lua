-- What the benchmarks share. Every figure is taken beside its floor, in the same run.
local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")

local measure = {}

local MOST_ROUNDS, FEWEST_ROUNDS, ENOUGH_SECONDS = 9, 5, 2
local START = '{"name":"p%d","desiredState":"running","desiredToken":1,"runId":17989094278960%05d}'

function measure.percentile(values, fraction)
  table.sort(values)
  return values[math.ceil(#values * fraction)]
end

-- bench/report.lua describes a row.
function measure.row(what, unit, floor, measured, at_most)
  local row = { what = what, unit = unit, floor = floor, measured = measured, at_most = at_most }
  row.ratio = measured / floor
  return row
end

-- The two take turns, since the machine's speed drifts, and the round with the median ratio counts.
function measure.compare(what, unit, floor, measured, at_most)
  local rounds, enough = {}, native.now() + ENOUGH_SECONDS
  repeat
    local round = #rounds + 1
    rounds[round] = measure.row(what, unit, floor(round), measured(round), at_most)
    local may_stop = round >= FEWEST_ROUNDS and round % 2 == 1
  until round == MOST_ROUNDS or may_stop and native.now() > enough
  table.sort(rounds, function(a, b)
    return a.ratio < b.ratio
  end)
  return rounds[math.ceil(#rounds / 2)]
end

-- A function that gives the nanoseconds for one statement, whose arguments are `a`, `b` and `c`.
-- Each loop is compiled apart, so that LuaJIT specialises it as it would a user's.
function measure.timer(statement, count)
  local loop =
    assert(load(("local a, b, c = ... for _ = 1, %d do %s end"):format(count, statement)))
  return function(...)
    local began = native.now()
    loop(...)
    return (native.now() - began) / count * 1e9
  end
end

-- A reply from Core that starts the processes p1, p2...
function measure.starting_reply(count)
  local entries = {}
  for index = 1, count do
    entries[index] = START:format(index, index)
  end
  return '{"processes":[' .. table.concat(entries, ",") .. "]}"
end

-- A started worker with default settings, on which `count` processes p1, p2... run the body.
function measure.running(count, body, options)
  options = options or {}
  options.eager_heartbeats = options.eager_heartbeats or false
  options.heartbeat_interval = options.heartbeat_interval or "1h"
  local rig, begun = Rig.new(options), 0
  for index = 1, count do
    rig.worker:endless("p" .. index, function(ctx)
      begun = begun + 1
      return body(ctx)
    end)
  end
  rig:start()
  rig:respond(200, measure.starting_reply(count))
  while begun < count do
    rig.worker:step()
  end
  return rig
end

-- Calls the function as a body on a fresh worker, and returns its result.
function measure.in_body(fn, options)
  local result
  local rig = measure.running(1, function(ctx)
    result = { fn(ctx) }
  end, options)
  while not result do
    assert(rig.worker._service.supervisor.in_flight == 1, table.concat(rig.logged, "\n"))
    native.is_ready(rig.worker:pollfd(), "r", rig.worker:timeout() or 1)
    rig.worker:step(1)
  end
  Rig.close_all()
  return result[1]
end

-- A body that computes for ever, with a checkpoint every few microseconds.
function measure.keep_busy(ctx)
  while true do
    for i = 1, 100 do
      math.sin(i)
    end
    ctx:checkpoint()
  end
end

return measure
