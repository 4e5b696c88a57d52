-- Random commands, faults and endings through the real supervisor, scheduler and bodies.
local Context = require("synapsys.context")
local Log = require("synapsys.runtime.log")
local Scheduler = require("synapsys.host.round_robin")
local Supervisor = require("synapsys.runtime.supervisor")
local cjson = require("cjson")
local native = require("synapsys.native")

local SETTINGS = {
  worker_name = "model",
  heartbeat_interval = 5,
  capture_console = true,
  log_queue_bytes = 1048576,
  log_batch_lines = 20,
  log_batch_bytes = 900000,
  log_line_characters = 16000,
}

-- How a body spends its life, and the state in which that leaves its process.
local ENDINGS = {
  { state = "idle", act = function() end },
  {
    state = "failed",
    act = function(ctx)
      ctx:wait(1)
      error("as planned")
    end,
  },
  {
    state = "failed",
    after_a_stop = "idle",
    act = function()
      return nil, "as planned"
    end,
  },
  {
    state = "idle",
    act = function(ctx)
      ctx:sleep(math.huge)
    end,
  },
  {
    state = "idle",
    act = function(ctx)
      while true do
        ctx:checkpoint()
        coroutine.yield()
      end
    end,
  },
  {
    state = "idle",
    act = function(ctx)
      ctx:shield(ctx.sleep, ctx, 3)
    end,
  },
}

local World = {}
World.__index = World

-- The same on every VM, unlike math.random.
function World:roll(limit)
  self.seed = self.seed * 16807 % 2147483647
  return self.seed % limit + 1
end

function World:say(ctx)
  local run = self.runs[ctx.run_id]
  run.said[#run.said + 1] = "line " .. #run.said
  ctx:log("info", run.said[#run.said])
end

-- Counts a body, with its cleanup, or a hook as being under way.
function World:enter(process, ctx)
  process.active = process.active + 1
  self:say(ctx)
  return function()
    ctx:wait(self:roll(3) - 1)
    self:say(ctx)
    self:promise(process.run_id == ctx.run_id, "a run ends before the next begins")
    process.active = process.active - 1
  end
end

-- The worker contains what bodies raise, so a broken promise is noted for the spec to find.
function World:promise(kept, what)
  self.broken = self.broken or not kept and what
end

function World:add_process(index)
  local process = { index = index, name = "p" .. index, active = 0, token = 0, ack = 0 }
  process.type = index % 2 == 0 and "endless" or "progressive"
  process.desired, process.ended_as = "idle", "idle"
  function process.body(ctx)
    local run, ending = self.runs[ctx.run_id], ENDINGS[self:roll(#ENDINGS)]
    self:promise(process.active == 0, "executions never overlap")
    self:promise(not run.began, "no start runs twice")
    run.began, process.run_id = true, ctx.run_id
    process.ended_as = ctx:stopping() and ending.after_a_stop or ending.state
    self.began = self.began + 1
    ctx:defer(self:enter(process, ctx))
    return ending.act(ctx)
  end
  function process.on_stop(ctx)
    local run = self.runs[ctx.run_id]
    self:promise(ctx:stopping() and not run.hooked, "on_stop runs once, after a stop")
    run.hooked = true
    self:enter(process, ctx)()
  end
  self.processes[index] = process
end

function World.new(seed)
  local world = { seed = seed, time = 0, processes = {}, runs = {}, began = 0, last_id = 0 }
  setmetatable(world, World)
  for index = 1, 4 do
    world:add_process(index)
  end
  local host = Scheduler.new()
  host.slice = 0
  function host.now()
    return world.time
  end
  function host.spawn(_, task, spawner)
    world:promise(spawner or not world.supervisor.deadline, "nothing starts during the shutdown")
    if spawner or world:roll(10) > 1 then
      return Scheduler.spawn(host, task, spawner)
    end
    task.run.process.ended_as, task.run.process.run_id = "failed", task.run.id
    return nil, "as planned"
  end
  local log = Log.new("error", function(_, message)
    world:promise(message:find("as planned") or not message:find("^%[Synapsys"), message)
  end)
  world.engine = assert(native.engine(SETTINGS, world.processes, #world.processes))
  world.supervisor = Supervisor.new({
    engine = world.engine,
    scheduler = host,
    log = log,
    processes = world.processes,
    settings = SETTINGS,
    new_context = Context._new,
  })
  return world
end

function World:command()
  local process = self.processes[self:roll(#self.processes)]
  process.token, process.desired = process.token + 1, self:roll(3) > 1 and "running" or "stopping"
  if process.desired == "running" then
    self.last_id = self.last_id + 1
    process.next_id = self.last_id
    self.runs[tostring(self.last_id)] = { said = {}, stored = {}, token = process.token }
  end
end

function World:check_report(process, report)
  local busy = report.currentState == "running" or report.currentState == "stopping"
  assert.is_true(report.ackToken >= process.ack and report.ackToken <= process.token)
  -- A run lasts a turn of the scheduler longer than its body, at either end.
  local awaits_its_turn = busy and process.active == 0 and self.supervisor.scheduler.next_up
  local run_id = report.runId and ("%d"):format(report.runId)
  assert.equal(process.active > 0 or awaits_its_turn ~= false, busy)
  assert.equal(busy and report.currentState or process.ended_as, report.currentState)
  if awaits_its_turn and not self.runs[run_id].began then
    assert(report.ackToken ~= self.runs[run_id].token, "a start was acked before its body began")
  else
    assert.equal(process.run_id, run_id)
  end
  if report.ackToken == process.token and process.desired == "running" then
    local began = self.runs[tostring(process.next_id)].began
    assert(began or process.told_while_running == process.token, "an unhandled start was acked")
    process.desired = "idle"
  end
  process.ack = report.ackToken
  if report.currentState == "running" then
    process.told_while_running = process.token
  end
end

-- Returns how many lines the beat carried.
function World:beat(fate)
  local beat, entries = cjson.decode(self.engine:compose()), {}
  if fate == "refused" then
    return self.engine:fail()
  end
  for index, process in ipairs(self.processes) do
    self:check_report(process, beat.processes[index])
    entries[index] = {
      name = process.name,
      desiredState = process.desired,
      desiredToken = process.token,
      runId = process.next_id,
    }
  end
  for _, line in ipairs(beat.logs) do
    local stored = self.runs[("%d"):format(line.runId)].stored
    stored[line.sequence] = stored[line.sequence] or line.message
  end
  self.engine:receive(fate == "garbled" and "{" or cjson.encode({ processes = entries }))
  return #beat.logs
end

function World:work()
  self.supervisor.scheduler:step(self.supervisor, 0)
  assert(not self.broken, self.broken)
end

function World:step()
  local choice = self:roll(10)
  if choice == 1 then
    self:command()
  elseif choice <= 3 then
    self:beat(({ "refused", "garbled" })[self:roll(8)])
  elseif choice <= 5 then
    self.time = self.time + 1
  else
    self:work()
  end
end

function World:shut_down()
  self.supervisor:shut_down(math.huge)
  for _ = 1, 100 do
    self.time = self.time + 1
    self:work()
    self:beat()
  end
  assert.equal(0, self.supervisor.in_flight)
  assert.equal(0, self:beat())
  self.supervisor:close()
end

local function own_lines(stored)
  local lines = {}
  for _, message in ipairs(stored) do
    lines[#lines + 1] = message:match("^line %d+$")
  end
  return lines
end

describe("the supervisor and the scheduler", function()
  it("keep every invariant for 100,000 random steps", function()
    local began = 0
    for seed = 1, 100 do
      local world = World.new(seed + 1000 * tonumber(os.getenv("MODEL_SEED") or 1))
      for _ = 1, 1000 do
        world:step()
      end
      world:shut_down()
      for _, run in pairs(world.runs) do
        assert.same(run.said, own_lines(run.stored))
      end
      began = began + world.began
    end
    assert.is_true(began > 2000, began)
  end)
end)
