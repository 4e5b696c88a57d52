-- What a worker says without being asked.
local Rig = require("spec.sdk.rig")
local synapsys = require("synapsys")
local testing = require("synapsys.testing")

describe("a worker", function()
  after_each(Rig.close_all)

  it("logs its start, each run's start and end, and its shutdown", function()
    local rig = Rig.new()
    rig.worker:progressive("once", type):endless("loop", Rig.until_stopped)
    rig:start()
    rig:answer({ "once", "running", 1, 11 })
    rig:reaches("once", "idle", 1)
    rig:answer({ "loop", "running", 1, 12 })
    rig:reaches("loop", "running", 1)
    rig:answer({ "loop", "stopping", 2 })
    rig:reaches("loop", "idle", 2)
    rig.worker:shutdown(0)
    local log = table.concat(rig.logged, "\n"):gsub("after [%d.]+ m?s", "after T")
    assert.equal(
      table.concat({
        "[Synapsys] worker 'spec' started with 2 processes; Core is at " .. rig.peer.url,
        "[Synapsys] 'once' started as run 11",
        "[Synapsys] 'once' finished after T",
        "[Synapsys] 'loop' started as run 12",
        "[Synapsys] 'loop' was ended by a stop after T",
      }, "\n"),
      log:match("^.*after T")
    )
    assert.equal("[Synapsys] worker 'spec' has shut down", rig.logged[#rig.logged])
  end)

  it("without returns logs the latest progress, and never each report", function()
    local rig, go_on = Rig.new({ heartbeat_interval = 600 }), false
    rig.worker:progressive("job", function(ctx)
      ctx:progress({ done = 29, total = 100, message = "rows" })
      repeat
        ctx:sleep("5ms")
      until go_on
      for percent = 1, 5000 do
        ctx:progress({ percent = percent / 50 })
      end
      ctx:progress({ other = true })
    end)
    rig:start()
    rig:answer({ "job", "running", 1, 1 })
    rig:till("the first progress", function()
      return #rig:messages(1) > 0
    end)
    go_on = true
    rig:reaches("job", "idle", 1)
    assert.same(
      { "[Synapsys] progress: 29 of 100 (29%): rows", "[Synapsys] progress: 100%" },
      rig:messages(1)
    )
  end)

  it("says when a shutdown has cut a progressive run short, and only then", function()
    local function lines(body, kind)
      return testing.run(body, { shutdown_after = 1, type = kind }).lines
    end
    local said = { "[Synapsys] the run was cut short by a shutdown" }
    assert.same(said, lines(Rig.until_stopped))
    assert.same(
      said,
      lines(function(ctx)
        ctx:wait(9)
      end)
    )
    assert.same({}, lines(Rig.until_stopped, "endless"))
    assert.same(
      {},
      lines(function(ctx)
        ctx:shield(ctx.sleep, ctx, 9)
      end)
    )
  end)

  it("logs every field of an error that is a table", function()
    local job = testing.run(function()
      error({ code = 402, message = "declined", card = { last = "42" }, retry = print })
    end)
    local expected =
      [[^'job' failed: declined %(card = {"last":"42"}, code = 402, retry = function]]
    assert.matches(expected, job.lines[1])
  end)

  it("gives the right hint for a dot in place of a colon, and the other way round", function()
    local worker = Rig.new().worker
    for _, method in ipairs({ "run", "step", "start", "status", "pollfd", "timeout", "endless" }) do
      for _, argument in ipairs({ false, 0.01 }) do
        assert.error_matches(function()
          worker[method](argument or nil)
        end, "write worker:" .. method .. "%(%.%.%.%), with a colon")
      end
    end
    assert.matches("with a colon", select(2, worker.shutdown()))
    assert.error_matches(function()
      synapsys:new({})
    end, "write synapsys.new%(%.%.%.%), with a dot")
    assert.error_matches(function()
      worker:endless("a", print, { restart = true })
    end, "no option 'restart'; its options are on_stop, timeout, grace")
  end)
end)

describe("the round-robin scheduler", function()
  it("wakes a sleeper ahead of busy tasks, which sleepers cannot starve", function()
    local turns, late = 0, {}
    testing.run(function(ctx)
      for _ = 1, 200 do
        ctx:spawn(function()
          while #late < 5 do
            turns = turns + 1
            ctx:checkpoint()
          end
        end)
      end
      for index = 1, 5 do
        local before = turns
        ctx:sleep(0.0095) -- a turn takes a fake millisecond
        late[index] = turns - before
      end
    end)
    for index = 1, 5 do
      assert.near(10, late[index], 1)
    end
  end)
end)
