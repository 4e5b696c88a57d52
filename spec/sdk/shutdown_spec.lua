local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")
local system = require("spec.support.system")

local BODIES = [[
  worker:progressive("once", function() print("ran") end)
  worker:endless("loop", function(ctx)
    ctx:defer(function() print("cleaned up after " .. ctx:stopping()) end)
    ctx:sleep("1h")
  end)
  worker:endless("rude", function(ctx) ctx:sleep("1h") end,
    { on_stop = function() error("no") end })
  worker:endless("deaf", function(ctx)
    print("deaf began")
    ctx:shield(ctx.sleep, ctx, "1h")
  end)
  worker:progressive("spin", function() print("spin began") while true do end end)
  worker:progressive("quit", function() print("asked", worker:shutdown()) end)
  worker:progressive("flood", function()
    for i = 1, 6000 do io.write(i, "\n") end
    worker:shutdown()
  end)
]]

local RUN = BODIES
  .. [[
  local ok, problem, names = worker:run()
  print("returned", ok, problem, names and table.concat(names, ","))
]]

local function launch(source, env, ...)
  local rig, commands = Rig.core(), {}
  rig:launch(source, env)
  for index, name in ipairs({ ... }) do
    commands[index] = { name, "running", 1, index }
  end
  rig:answer((table.unpack or unpack)(commands))
  for _, name in ipairs({ ... }) do
    rig:reaches(name, "running", 1)
  end
  return rig
end

describe("shutdown", function()
  after_each(Rig.close_all)

  for _, signal in ipairs({ "TERM", "INT" }) do
    it("on " .. signal .. " stops every body, then sends one final beat", function()
      local rig = launch(RUN, nil, "rude", "loop")
      rig.child:signal(signal)
      rig.child:prints("cleaned up")
      rig:answer({ "once", "running", 1, 9 })
      local final = rig:answer({ "once", "running", 1, 9 })
      assert.same({ 0, {} }, { rig:till_exit() })
      assert.same({ "idle", "idle" }, { final.of.loop.state, final.of.rude.state })
      assert.same({ "cleaned up after shutdown" }, rig:messages(2))
      assert.equal("cleaned up after shutdown\nreturned\ttrue\tnil\tnil\n", rig.child:stdout())
    end)
  end

  it("names a body that ignores it, and still sends the final beat", function()
    local rig = launch(RUN, { shutdown_timeout = "2s", heartbeat_interval = "1h" }, "deaf", "loop")
    rig:answer()
    rig.child:signal("TERM")
    local status, beats = rig:till_exit()
    assert.same({ 0, 1 }, { status, #beats })
    assert.same({ "stopping", "idle" }, { beats[1].of.deaf.state, beats[1].of.loop.state })
    assert.matches(
      "cleaned up.*returned\tnil\t%[Synapsys%][^\n]*'deaf'\tdeaf\n",
      rig.child:stdout()
    )
    assert.matches("'deaf'", rig.child:stderr())
  end)

  it("waits for a beat in flight, or the final beat, only within the budget", function()
    for _, hung in ipairs({ "in flight", "final" }) do
      local rig = Rig.core()
      rig:launch(RUN, { shutdown_timeout = "500ms", heartbeat_interval = "1h" })
      rig:beat()
      if hung == "final" then
        rig:answer()
      end
      rig.child:signal("TERM")
      assert.equal(0, rig.child:wait(10))
      assert.matches("returned\ttrue", rig.child:stdout())
      assert.matches("no reply within the shutdown budget", rig.child:stderr())
    end
  end)

  it("lets the signal end a program whose body holds the VM past the budget #spins", function()
    local rig = launch(RUN, { shutdown_timeout = "300ms" }, "spin")
    rig.child:signal("TERM")
    assert.equal(128 + 15, rig.child:wait(10))
    assert.matches("'spin' is still keeping Lua busy", rig.child:stderr())
  end)

  it("is cut short by a second signal #spins", function()
    for body, status in pairs({ spin = 128 + 2, deaf = 0 }) do
      local rig = launch(RUN, { shutdown_timeout = "1h" }, body)
      local next_signal = 0
      rig.peer:till("the exit", function()
        -- Once run has returned, a signal is the interpreter's again.
        if native.now() > next_signal and not rig.child:stdout():find("returned") then
          rig.child:signal("INT")
          next_signal = native.now() + 0.3
        end
        return rig.child:status()
      end)
      assert.equal(status, rig.child:status())
      assert.matches("'" .. body .. "'", rig.child:stderr())
    end
  end)

  it("from a body only asks, and run puts the signal handlers back", function()
    local rig = launch(RUN .. " while true do require('synapsys.native').sleep(1) end")
    rig:answer({ "quit", "running", 1, 1 })
    assert.equal("idle", rig:answer().of.quit.state)
    rig.child:prints("asked\ttrue[^\n]*\nreturned\ttrue")
    rig.child:signal("TERM")
    assert.equal(128 + 15, rig.child:wait())
  end)

  it("gives the final beat a log's end, and counts the gap", function()
    local rig = Rig.core()
    rig:launch(RUN, { eager_heartbeats = "false", heartbeat_interval = "1h" })
    rig:answer({ "flood", "running", 1, 1 })
    assert.equal(0, (rig:till_exit()))
    local messages = rig:messages(1)
    assert.equal(500, #messages)
    assert.same(
      { "[Synapsys] dropped 5501 log lines that could not be delivered", "5502", "6000" },
      { messages[1], messages[2], messages[500] }
    )
    assert.matches("dropped 5501 log lines", rig.child:stderr())
  end)

  it("acknowledges a finished job although a sibling outlasts the budget #spins", function()
    for _, sibling in ipairs({ "deaf", "spin" }) do
      local rig = Rig.core()
      rig:launch(
        RUN,
        { shutdown_timeout = "2s", heartbeat_interval = "1h", eager_heartbeats = "no" }
      )
      rig:answer({ "once", "running", 1, 1 }, { sibling, "running", 1, 2 })
      rig.child:prints("ran\n")
      rig.child:prints(sibling .. " began")
      rig.child:signal("TERM")
      local _, beats = rig:till_exit()
      assert.equal(1, #beats)
      assert.same({ state = "idle", ack = "1", run_id = "1" }, beats[1].of.once)
      assert.same({ state = "stopping", ack = "1", run_id = "2" }, beats[1].of[sibling])
      assert.same({ "ran" }, rig:messages(1))
    end
  end)

  it("gives a body the rest of the budget after the final beat", function()
    local rig = Rig.core()
    local folder = system.temp_folder()
    local source = [[
      worker:endless("slow", function(ctx)
        ctx:shield(function() repeat ctx:sleep(0.01) until os.remove(%q) end)
      end)
      print(worker:run())
    ]]
    rig:launch(
      source:format(folder .. "/go"),
      { shutdown_timeout = "5s", heartbeat_interval = "1h" }
    )
    rig:answer({ "slow", "running", 1, 1 })
    rig:reaches("slow", "running", 1)
    rig:answer()
    rig.child:signal("TERM")
    assert.equal("stopping", rig:answer().of.slow.state)
    system.write(folder .. "/go", "")
    assert.same({ 0, {} }, { rig:till_exit() })
    assert.equal("true\n", rig.child:stdout())
    system.remove(folder)
  end)

  it("gives up a hung beat in time for the final one", function()
    local rig = Rig.core()
    rig:launch(RUN, { shutdown_timeout = "2s" })
    rig:answer({ "loop", "running", 1, 1 })
    rig:reaches("loop", "running", 1)
    rig.child:signal("TERM")
    rig.held = nil
    assert.equal("idle", rig:answer().of.loop.state)
    assert.same({ "cleaned up after shutdown" }, rig:messages(1))
  end)

  it("keeps the end of each run's log even when escapes make its lines larger", function()
    local rig = Rig.core()
    rig:launch(
      [[
      local ended = 0
      local function body()
        for i = 1, 400 do print(("\1"):rep(500) .. i) end
        ended = ended + 1
        if ended == 3 then worker:shutdown() end
        return nil, "the reason"
      end
      worker:progressive("a", body):progressive("b", body):progressive(("c"):rep(255), body):run()
    ]],
      { eager_heartbeats = "false", heartbeat_interval = "1h" }
    )
    rig:answer(
      { "a", "running", 1, 1 },
      { "b", "running", 1, 2 },
      { ("c"):rep(255), "running", 1, 3 }
    )
    local _, beats = rig:till_exit()
    assert.is_true(#beats[1].request.body < 270000)
    for run = 1, 3 do
      local text, kept = table.concat(rig:messages(run), "\n"):gsub("\1+", "")
      assert.matches("\n400\n[^\n]*the reason", text)
      assert.equal(400 - kept, tonumber(text:match("dropped (%d+) log lines")))
    end
  end)

  it("called twice sends one final beat, and restores what it changed", function()
    local rig = Rig.core()
    rig:launch(BODIES .. [[
      local write = getmetatable(io.stdout).__index.write
      local original = { print, io.write, write }
      assert(worker:start())
      repeat worker:step() until worker:status().processes.loop.state == "running"
      assert(print ~= original[1])
      print(worker:shutdown(), worker:shutdown(), worker:step(), worker:pollfd())
      print(print == original[1], io.write == original[2], io.stdout.write == original[3])
      print(worker:status().connection)
    ]], { eager_heartbeats = "false", heartbeat_interval = "1h" })
    rig:answer({ "loop", "running", 1, 1 })
    local status, beats = rig:till_exit()
    assert.same({ 0, 1 }, { status, #beats })
    assert.equal(
      "cleaned up after shutdown\ntrue\ttrue\tfalse\tnil\ntrue\ttrue\ttrue\nshut_down\n",
      rig.child:stdout()
    )
  end)

  it("leaves a body that outlasts it alive, and gives the same answer again", function()
    local rig, release = Rig.new(), false
    rig.worker:endless("deaf", function(ctx)
      ctx:shield(function()
        repeat
          ctx:sleep(0.001)
        until release
      end)
    end)
    rig:start()
    rig:answer({ "deaf", "running", 1, 1 })
    rig:reaches("deaf", "running", 1)
    local outcome = { rig.worker:shutdown("50ms") }
    assert.same({ "deaf" }, outcome[3])
    assert.same(outcome, { rig.worker:shutdown() })
    assert.equal("stopping", rig.worker:status().processes.deaf.state)
    release = true
    rig.peer:till("the body to end", function()
      return rig.worker:status().processes.deaf.state == "idle"
    end)
  end)

  it("discards a start that Lua has not taken", function()
    local rig, ran = Rig.new(), false
    rig.worker:progressive("late", function()
      ran = true
    end)
    rig:start()
    rig.worker:step()
    rig:answer({ "late", "running", 1, 1 })
    assert.is_true(native.is_ready(rig.worker:pollfd(), "r", 20))
    assert.is_true(rig.worker:shutdown("100ms"))
    assert.is_false(ran)
  end)

  it("never raises, and is final even before the start", function()
    local rig = Rig.new({ shutdown_timeout = "50ms" })
    rig:start()
    assert.is_true(rig.worker:shutdown("soon"))
    assert.equal(1, rig:count_logged("timeout must be"))
    assert.matches("^%[Synapsys%]", select(2, rig.worker.shutdown()))

    local unstarted = Rig.new().worker
    assert.is_true(unstarted:shutdown())
    assert.error_matches(function()
      unstarted:start()
    end, "already been started or shut down")
  end)

  if _VERSION == "Lua 5.4" then
    it("happens through <close>", function()
      local worker = Rig.new().worker
      load("local worker <close> = ...")(worker)
      assert.equal("shut_down", worker:status().connection)
    end)
  end
end)
