local Rig = require("spec.sdk.rig")
local testing = require("synapsys.testing")

describe("a hostile body", function()
  after_each(Rig.close_all)

  it("that catches its cancellation in a loop still gives way to siblings", function()
    local rig, turns = Rig.new(), 0
    local loops = {
      sleep = function(ctx)
        pcall(ctx.sleep, ctx, 1)
      end,
      wait = function(ctx)
        ctx:wait(1)
      end,
      checkpoint = function(ctx)
        pcall(ctx.checkpoint, ctx)
      end,
      request = function(ctx)
        pcall(ctx.request, ctx, rig.peer.url)
      end,
      poll = function(ctx)
        pcall(ctx.poll, ctx, rig.worker:pollfd(), "w")
      end,
    }
    for name, once in pairs(loops) do
      rig.worker:endless(name, function(ctx)
        ctx:wait(math.huge)
        while turns < 20 do
          once(ctx)
        end
      end)
    end
    rig.worker:endless("sibling", function(ctx)
      while turns < 20 do
        ctx:sleep(0)
        turns = turns + 1
      end
    end)
    rig:start()
    local function tell_all(desired, token)
      local commands = {}
      for name in pairs(loops) do
        commands[#commands + 1] = { name, desired, token, 1 }
      end
      rig:answer((table.unpack or unpack)(commands))
      rig:reaches("poll", desired, token)
    end
    tell_all("running", 1)
    tell_all("stopping", 2)
    rig:answer({ "sibling", "running", 1, 1 })
    for name in pairs(loops) do
      rig:reaches(name, "idle", 2)
    end
  end)

  it("that overflows the stack fails with the cause", function()
    local function recurse(n)
      return 1 + recurse(n + 1)
    end
    local job = testing.run(function()
      recurse(1)
    end)
    assert.equal("failed", job.state)
    assert.matches("stack overflow", job.lines[1])
    assert.is_true(#job.lines < 40)
  end)

  it("that throws an odd value fails with some account of it", function()
    local cycle = {}
    cycle.self = cycle
    local function explode()
      error("again")
    end
    local traps = { __tostring = explode, __index = explode, __eq = explode, __concat = explode }
    for _, case in ipairs({
      { nil, _VERSION == "Lua 5.5" and "<no error object>" or "no message %(a nil value%)" },
      { false, "false" },
      { "", "no message" },
      { 0 / 0, "nan" },
      { print, "function" },
      { { code = 7 }, '{"code":7}' },
      { { message = "from a table" }, "from a table$" },
      { cycle, "table: " },
      { setmetatable({}, traps), "no message %(a table value%)" },
      { setmetatable({}, { __tostring = coroutine.yield }), "no message" },
      {
        setmetatable({}, {
          __tostring = function()
            return {}
          end,
        }),
        "no message",
      },
      { setmetatable({}, { __metatable = 1 }), "{}" },
      { "bad \255 bytes\0", "bad \u{FFFD} bytes" },
      { ("x"):rep(1e7), "xxx…$" },
    }) do
      local job = testing.run(function()
        error(case[1], 0)
      end)
      assert.equal("failed", job.state)
      assert.matches("^'job' failed: .*" .. case[2], job.lines[1])
    end
  end)

  it("that yields values fails with a clear message, and is cleaned up", function()
    local cleaned = 0
    local job = testing.run(function(ctx)
      ctx:defer(function()
        cleaned = cleaned + 1
      end)
      ctx:defer(function()
        coroutine.yield(false)
      end)
      coroutine.yield("read", 3)
    end)
    assert.same({ "failed", 1 }, { job.state, cleaned })
    assert.matches("^%[Synapsys%] the body yielded values to a scheduler", job.error)
    assert.matches("hostile_bodies_spec", table.concat(job.lines))
  end)

  it("whose on_stop yields values only has that logged", function()
    for _, kind in ipairs({ "endless", "progressive" }) do
      local job =
        testing.run(Rig.until_stopped, { type = kind, stop_after = 1, on_stop = coroutine.yield })
      assert.equal("idle", job.state)
      assert.matches("^'job' on_stop failed: .*yielded values", job.lines[1])
    end
  end)

  it("can checkpoint where Lua cannot yield, and is told that it cannot wait there", function()
    local job = testing.run(function(ctx)
      table.sort({ 3, 1, 2 }, function(a, b)
        ctx:checkpoint()
        return a < b
      end)
      ctx:log("info", "sorted")
      return ("a"):gsub(".", function()
        ctx:sleep(1)
      end)
    end)
    assert.equal("sorted", job.lines[1])
    assert.matches("^%[Synapsys%] ctx:sleep cannot wait here", job.error)
  end)

  it("that other code resumes goes on waiting", function()
    local thread, cleaned
    local job = testing.start(function(ctx)
      thread = coroutine.running()
      ctx:defer(function()
        ctx:sleep(1)
        cleaned = true
      end)
      ctx:sleep(10)
    end)
    assert(coroutine.resume(thread))
    assert.same({ "idle", 11, true }, { job:finish().state, job.time, cleaned })
  end)

  it("that steps its own worker fails alone", function()
    local rig = Rig.new()
    rig.worker:progressive("nest", function()
      rig.worker:step()
    end)
    rig:start()
    rig:answer({ "nest", "running", 1, 1 })
    rig:reaches("nest", "failed", 1)
    assert.matches("inside a step", rig:messages(1)[1])
  end)

  it("that writes gigabytes with no newline costs one line #unsanitized", function()
    local rig = Rig.core()
    rig.shell = 'ulimit -v 700000; exec "$@" >/dev/null'
    rig:launch([[
      worker:progressive("flood", function()
        local piece = ("x"):rep(2 ^ 20)
        for _ = 1, 3000 do io.write(piece) end
      end):run()
    ]])
    rig:answer({ "flood", "running", 1, 1 })
    rig:reaches("flood", "idle", 1)
    assert.same({ ("x"):rep(16000) .. "…" }, rig:messages(1))
  end)

  it("that calls os.exit ends the program with its own status", function()
    for _, call in ipairs({ "os.exit(3)", "os.exit(3, true)" }) do
      local rig = Rig.core()
      rig:launch("worker:progressive('quit', function() print('bye') " .. call .. " end):run()")
      rig:answer({ "quit", "running", 1, 1 })
      assert.equal(3, (rig:till_exit()))
      assert.equal("", (rig.child:complaints():gsub("^[^\n]*log lines unsent[^\n]*\n", "")))
    end
  end)
end)
