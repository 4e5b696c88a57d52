-- Random trees of scopes, run for real on fake time and worked out by a model. Every step begins
-- with a sleep of a random length, so no two things happen at once unless one causes the other.
local synapsys = require("synapsys")
local testing = require("synapsys.testing")

local NEVER = math.huge

local function generator(seed)
  local last_id = 0
  local function roll(limit) -- the same on every VM, unlike math.random
    seed = seed * 16807 % 2147483647
    return seed % limit + 1
  end
  local function time(most)
    return roll(most * 100000) -- whole seconds, so that the millisecond of a turn can be ignored
  end
  local KINDS = { "sleep", "defer", "defer", "spawn", "spawn", "timeout", "timeout", "shield" }

  local function block(depth, in_shield)
    local steps = {}
    for index = 1, roll(4) do
      local kind = roll(14) == 1 and "fail" or KINDS[roll(depth > 0 and #KINDS or 3)]
      kind = kind == "spawn" and in_shield and "sleep" or kind
      last_id = last_id + 1
      local step = { id = last_id, kind = kind, sleep = time(10), time = time(40) }
      step.flag = roll(kind == "defer" and 12 or 3) == 1 -- fails; is cancelled; catches errors
      if kind == "spawn" or kind == "timeout" or kind == "shield" then
        step.block = block(depth - 1, kind == "shield")
      end
      steps[index] = step
    end
    return steps
  end
  return function()
    local program = { block = block(3) }
    program.stop = roll(2) == 1 and time(100) or nil
    program.timeout = roll(4) == 1 and time(100) or nil
    return program
  end
end

local model_scope

-- Works through a block that is cancelled at `cut`. False if it did not reach its end.
local function model_block(block, scope, cut)
  local function sleep(seconds)
    local whole = scope.time + seconds <= cut
    scope.time = whole and scope.time + seconds or math.max(scope.time, cut)
    scope.noticed = cut < NEVER and math.max(scope.noticed, scope.time) or scope.noticed
    return whole
  end
  for _, step in ipairs(block) do
    if not sleep(step.sleep) then
      return false
    end
    scope.events[step.id] = scope.time
    if step.kind == "fail" then
      scope.failed_at = scope.time
      return false
    elseif step.kind == "defer" then
      table.insert(scope.deferred, 1, step)
    elseif step.kind == "spawn" then
      local task = { block = step.block, start = scope.time, cut = NEVER }
      table.insert(scope.tasks, task)
      if step.flag and not sleep(step.time) then
        return false
      end
      task.cut = step.flag and scope.time or NEVER
    elseif step.kind == "shield" then
      if not model_block(step.block, scope, NEVER) then
        return false
      end
    elseif step.kind == "timeout" then
      local limit = scope.time + step.time
      local inner = model_scope(step.block, scope.time, math.min(cut, limit), scope.events)
      scope.time = inner.time
      scope.noticed = cut < NEVER and math.max(scope.noticed, inner.noticed) or scope.noticed
      if inner.failed_at and not step.flag then
        scope.failed_at = scope.time
        return false
      elseif not inner.failed_at and not inner.whole and inner.noticed >= cut then
        return false
      end
      scope.events["verdict " .. step.id] = inner.failed_at and "error"
        or inner.noticed >= limit and "timeout"
        or "in time"
    end
  end
  return true
end

-- `noticed` is the last moment at which its code would have seen a cancellation.
function model_scope(block, start, cut, events)
  local scope = { time = start, noticed = -1, tasks = {}, deferred = {}, events = {} }
  scope.whole = model_block(block, scope, cut)
  for _, task in ipairs(scope.tasks) do
    local ended = model_scope(task.block, task.start, math.min(cut, task.cut), scope.events)
    scope.time, scope.noticed =
      math.max(scope.time, ended.time), math.max(scope.noticed, ended.noticed)
    scope.whole = scope.whole and ended.noticed < cut
    scope.failed_at = ended.failed_at and math.min(scope.failed_at or NEVER, ended.time)
      or scope.failed_at
  end
  if scope.failed_at and scope.failed_at < cut then -- which cancels the rest, so think again
    return model_scope(block, start, scope.failed_at, events)
  end
  for _, step in ipairs(scope.deferred) do
    scope.time = scope.time + step.time
    scope.events["cleanup " .. step.id] = scope.time
    scope.failed_at = scope.failed_at or step.flag and scope.time or nil
  end
  for key, value in pairs(scope.events) do
    events[key] = value
  end
  return scope
end

local function model(program)
  local events, stop, timeout = {}, program.stop or NEVER, program.timeout or NEVER
  local run = model_scope(program.block, 0, math.min(stop, timeout), events)
  local failed = run.failed_at or (timeout < stop and run.noticed >= timeout)
  return { state = failed and "failed" or "idle", time = run.time, events = events }
end

local function reality(program)
  local events, job = {}, nil
  local function record(key, value)
    events[key] = events[key] and "twice" or value or math.floor(job.time + 0.5)
  end

  local function play(ctx, block)
    for _, step in ipairs(block) do
      ctx:sleep(step.sleep)
      record(step.id)
      if step.kind == "fail" then
        error("as planned")
      elseif step.kind == "defer" then
        ctx:defer(function()
          ctx:sleep(step.time)
          record("cleanup " .. step.id)
          assert(not step.flag, "as planned")
        end)
      elseif step.kind == "spawn" then
        local task = ctx:spawn(play, ctx, step.block)
        if step.flag then
          ctx:sleep(step.time)
          task:cancel()
        end
      elseif step.kind == "shield" then
        ctx:shield(play, ctx, step.block)
      elseif step.kind == "timeout" then
        local ok, err, timeout = pcall(ctx.timeout, ctx, step.time, play, ctx, step.block)
        if not ok and (not step.flag or synapsys.is_cancelled(err)) then
          error(err, 0)
        end
        record("verdict " .. step.id, not ok and "error" or timeout or "in time")
      end
    end
  end

  job = testing.start(function(ctx)
    play(ctx, program.block)
  end, { stop_after = program.stop, timeout = program.timeout })
  local time = math.floor(job:finish().time + 0.5)
  job:advance(1e8) -- a task that had survived would now record something
  return { state = job.state, time = time, events = events }
end

describe("a random tree of scopes", function()
  it("does what the model does, at the same moments", function()
    local seed = tonumber(os.getenv("MODEL_SEED") or 1)
    local next_program, seen = generator(seed * 7919), {}
    for number = 1, tonumber(os.getenv("MODEL_TREES") or 1500) do
      local program = next_program()
      local expected = model(program)
      assert.same(expected, reality(program), "tree " .. number)
      seen[expected.state] = true
      for _, value in pairs(expected.events) do
        seen[type(value) == "string" and value or "step"] = true
      end
    end
    for _, kind in ipairs({ "idle", "failed", "error", "timeout", "in time" }) do
      assert.is_true(seen[kind], "no tree had " .. kind)
    end
  end)
end)
