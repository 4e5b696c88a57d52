local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")
local synapsys = require("synapsys")

local unpack = table.unpack or unpack

local function start_all(rig, names)
  local commands = {}
  for index, name in ipairs(names) do
    commands[index] = { name, "running", 1, index }
  end
  rig:start()
  rig:answer(unpack(commands))
end

describe("a worker", function()
  after_each(Rig.close_all)

  it("refuses a wrong registration, and says why", function()
    local worker = Rig.new().worker:endless(" sweep ", print)
    for expected, arguments in pairs({
      ["already registered"] = { worker, "sweep", print },
      ["must be a name"] = { worker, " ", print },
      ["1 to 255 bytes"] = { worker, ("x"):rep(256), print },
      ["body of 'a' must be a function"] = { worker, "a" },
      ["did you mean 'on_stop'"] = { worker, "a", print, { onstop = print } },
      ["with a colon"] = { "a", print },
    }) do
      assert.error_matches(function()
        worker.progressive(unpack(arguments))
      end, "^%[Synapsys%] .*" .. expected)
    end
    assert.error_matches(function()
      worker:step()
    end, "before worker:start")
    assert(worker:start())
    assert.error_matches(function()
      worker:endless("late", print)
    end, "before the worker starts")
    assert.error_matches(function()
      worker:start()
    end, "already been started")
    assert.error_matches(function()
      worker:step("2")
    end, "budget must be")
  end)

  it("does nothing at all when disabled", function()
    local original_print, rig = print, Rig.new({ enabled = false })
    assert.is_true(rig.worker:endless("a", print):start())
    assert.same({ true, original_print }, { rig.worker:step(), print })
    assert.is_nil(rig.worker:pollfd())
    assert.same({ true, false }, { rig.worker:shutdown(), rig.worker:step() })
    assert.is_true(synapsys.new({ enabled = false, log_level = "silent" }):run())
    rig.peer:serve()
    assert.equal(0, rig.peer.accepted)
  end)

  it("shares each step between busy bodies, in turn", function()
    local rig, turns = Rig.new(), {}
    for _, name in ipairs({ "a", "b", "c" }) do
      rig.worker:endless(name, function(ctx)
        while true do
          if turns[#turns] ~= name then
            turns[#turns + 1] = name
          end
          ctx:checkpoint()
        end
      end)
    end
    start_all(rig, { "a", "b", "c" })
    rig:reaches("c", "running", 1)
    turns = {}
    rig.peer:till("several rounds", function()
      return #turns >= 9
    end)
    assert.matches("abcabc", table.concat(turns))
    assert.equal(0, rig.worker:timeout())
  end)

  it("wakes sleeping bodies in the order of their deadlines, and never early", function()
    local rig, names, woken, begun = Rig.new(), {}, {}, {}
    for index = 1, 50 do
      names[index] = "p" .. index
      rig.worker:endless(names[index], function(ctx)
        -- A sleep begins after this reading of the clock, and before the next body's.
        local sleep = { began = native.now(), seconds = 0.3 + (index * 37 % 50) * 0.004 }
        local previous = begun[#begun] or {}
        previous.began_by, begun[#begun + 1] = sleep.began, sleep
        ctx:sleep(sleep.seconds)
        woken[#woken + 1], sleep.ended = sleep, native.now()
      end)
    end
    start_all(rig, names)
    rig.peer:till("every body to wake", function()
      return #woken == 50
    end)
    local passed = 0
    for _, sleep in ipairs(woken) do
      passed = math.max(passed, sleep.began + sleep.seconds)
      assert.is_true(sleep.ended >= passed)
      assert.is_true((sleep.began_by or sleep.ended) + sleep.seconds >= passed)
    end
  end)

  it("tells a foreign loop what to wait for", function()
    local rig = Rig.new()
    rig.worker:endless("nap", function(ctx)
      ctx:sleep(100)
    end)
    rig:start()
    rig.worker:step(1)
    assert.is_false(native.is_ready(rig.worker:pollfd(), rig.worker:events(), 0))
    assert.is_nil(rig.worker:timeout())
    rig:answer({ "nap", "running", 1, 1 })
    assert.is_true(native.is_ready(rig.worker:pollfd(), "r", 20))
    rig.worker:step(1)
    assert.near(90, rig.worker:timeout(), 10)
    assert.is_false(native.is_ready(rig.worker:pollfd(), "r", 0))
  end)

  it("makes no garbage in an idle step", function()
    local rig = Rig.new()
    rig.worker:endless("nap", Rig.until_stopped)
    start_all(rig, { "nap" })
    rig:reaches("nap", "running", 1)
    local function garbage()
      local before = collectgarbage("count")
      for _ = 1, 10000 do
        rig.worker:step()
      end
      return collectgarbage("count") - before
    end
    collectgarbage("stop")
    local least = math.min(garbage(), garbage(), garbage()) -- LuaJIT allocates while it compiles
    collectgarbage("restart")
    assert.equal(0, least)
  end)

  it("warns a host that never steps it, on stderr", function()
    local rig = Rig.core()
    rig:launch([[worker:endless("a", print):start() require("synapsys.native").sleep(60)]])
    repeat
      assert.equal("0", rig:answer({ "a", "running", 1, 1 }).of.a.ack)
    until rig.child:stderr():find("not stepping the worker") or #rig.peer.requests > 10
    assert.matches("^%[Synapsys%] a command has waited", rig.child:complaints())
  end)

  it("reports its status", function()
    local rig = Rig.new()
    rig.worker:progressive("a", print):endless("b", function(ctx)
      ctx:log("info", "begun")
      Rig.until_stopped(ctx)
    end)
    assert.equal("not_started", rig.worker:status().connection)
    rig:start()
    assert.equal("connecting", rig.worker:status().connection)
    rig:answer({ "b", "running", 1, 42 })
    rig:till("the line", function(beat)
      return #beat.logs == 1
    end)
    assert.same({
      connection = "connected",
      lines_queued = 1,
      lines_dropped = 0,
      processes = {
        a = { type = "progressive", state = "idle" },
        b = { type = "endless", state = "running", run_id = "42" },
      },
    }, rig.worker:status())
  end)

  it("logs through a LuaLogging-style object, from its level up", function()
    local logger = { calls = {} }
    for _, level in ipairs({ "debug", "info", "warn", "error" }) do
      logger[level] = function(self, ...)
        table.insert(self.calls, { level, ... })
      end
    end
    local rig = Rig.new({ logger = logger, log_level = "error" })
    rig.worker:progressive("a", function(ctx)
      ctx:log("info", "100% done")
      return nil, "bad %s"
    end)
    start_all(rig, { "a" })
    rig:reaches("a", "failed", 1)
    rig:respond(503)
    rig:beat()
    assert.same(
      { { "info", "[a] 100% done" }, { "error", "[Synapsys] 'a' failed: bad %s" } },
      logger.calls
    )
  end)

  it("shares capture with another worker, until the last one shuts down", function()
    local original_print, first, second = print, Rig.new(), Rig.new()
    first:start()
    local teed = print
    second:start()
    first.worker:shutdown(0)
    assert.equal(teed, print)
    second.worker:shutdown(0)
    assert.equal(original_print, print)
  end)
end)
