local Rig = require("spec.sdk.rig")

describe("the command table", function()
  local rig, starts, release

  before_each(function()
    rig, starts, release = Rig.new(), {}, false
    local function note_start(ctx)
      starts[#starts + 1] = ctx.name .. " " .. tostring(ctx.run_id)
    end
    rig.worker:progressive("once", note_start)
    rig.worker:endless("brief", note_start)
    rig.worker:progressive("boom", function(ctx)
      note_start(ctx)
      error("kaboom")
    end)
    rig.worker:endless("loop", function(ctx)
      note_start(ctx)
      Rig.until_stopped(ctx)
    end)
    rig.worker:endless("slow", function(ctx)
      note_start(ctx)
      ctx:defer(function()
        repeat
          ctx:sleep(0.005)
        until release
      end)
      Rig.until_stopped(ctx)
    end)
    rig:start()
  end)
  after_each(Rig.close_all)

  it("starts one execution while idle, adopts the runId and acknowledges", function()
    rig:answer({ "loop", "running", 1, 11 })
    assert.equal("11", rig:reaches("loop", "running", 1).run_id)
    assert.same({ "loop 11" }, starts)
  end)

  it("calls a body once for each start, whatever its type", function()
    rig:answer({ "once", "running", 1, 11 }, { "brief", "running", 1, 12 })
    rig:reaches("once", "idle", 1)
    rig:reaches("brief", "idle", 1)
    assert.same({ "once 11", "brief 12" }, starts)
  end)

  it("fails a process alone, and can start it again", function()
    rig:answer({ "loop", "running", 1, 11 }, { "boom", "running", 1, 12 })
    rig:reaches("boom", "failed", 1)
    rig:answer({ "boom", "running", 2, 13 })
    rig:reaches("boom", "failed", 2)
    rig:reaches("loop", "running", 1)
    assert.equal(2, rig:count_logged("'boom' failed: .*kaboom.*stack traceback"))
    assert.matches("kaboom", rig:messages(13)[1])
  end)

  it("acknowledges a start while running, and keeps the run", function()
    rig:answer({ "loop", "running", 1, 11 })
    rig:reaches("loop", "running", 1)
    rig:answer({ "loop", "running", 2, 12 })
    assert.equal("11", rig:reaches("loop", "running", 2).run_id)
    assert.same({ "loop 11" }, starts)
  end)

  it("defers a start while stopping, and takes it only from a later reply", function()
    rig:answer({ "slow", "running", 1, 11 })
    rig:reaches("slow", "running", 1)
    rig:answer({ "slow", "stopping", 2 })
    rig:reaches("slow", "stopping", 2)
    rig:answer({ "slow", "running", 3, 12 }, { "once", "idle", 1 })
    rig:reaches("once", "idle", 1)
    assert.same({ state = "stopping", ack = "2", run_id = "11" }, rig:beat().of.slow)
    release = true
    rig:reaches("slow", "idle", 2)
    assert.same({ "slow 11" }, starts)
    rig:answer({ "slow", "running", 3, 12 })
    assert.equal("12", rig:reaches("slow", "running", 3).run_id)
  end)

  it("acknowledges a stop while idle, failed or already stopping", function()
    rig:answer({ "boom", "running", 1, 11 }, { "slow", "running", 1, 12 })
    rig:reaches("slow", "running", 1)
    rig:answer({ "once", "stopping", 1 }, { "boom", "stopping", 2 }, { "slow", "stopping", 2 })
    rig:reaches("once", "idle", 1)
    rig:reaches("boom", "failed", 2)
    rig:answer({ "slow", "stopping", 3 })
    rig:reaches("slow", "stopping", 3)
  end)

  it("never takes desiredState idle for a stop", function()
    rig:answer({ "loop", "running", 1, 11 })
    rig:reaches("loop", "running", 1)
    rig:answer({ "loop", "idle", 2 })
    rig:reaches("loop", "running", 2)
  end)

  it("ignores duplicate and stale tokens, and warns once that Core may be new", function()
    rig:answer({ "once", "running", 5, 11 })
    rig:reaches("once", "idle", 5)
    for nudge, token in ipairs({ 5, 4, 3 }) do
      rig:answer({ "once", "running", token, 12 }, { "brief", "idle", nudge })
      rig:reaches("brief", "idle", nudge)
    end
    assert.equal("5", rig:beat().of.once.ack)
    assert.same({ "once 11" }, starts)
    assert.equal(1, rig:count_logged("restart this worker"))
  end)

  it("fails a start whose handler fails, unacknowledged, and applies its siblings", function()
    local create = rig.worker._service.stepper.spawn
    function rig.worker._service.stepper.spawn(scheduler, task)
      assert(task.run.process.name ~= "once", "no room for a task")
      return create(scheduler, task)
    end
    rig:answer({ "once", "running", 1, 11 }, { "loop", "running", 1, 12 })
    rig:reaches("loop", "running", 1)
    rig:reaches("once", "failed", 0)
    assert.equal(1, rig:count_logged("'once' could not start: .*no room"))
    rig.worker._service.stepper.spawn = nil
    rig:answer({ "once", "running", 1, 11 })
    rig:reaches("once", "idle", 1)
  end)

  it("claims no start that Lua has not begun, and lets a later reply withdraw it", function()
    local step = rig.peer.meanwhile
    rig.peer.meanwhile = nil
    rig:answer({ "once", "running", 1, 11 }, { "brief", "idle", 1 })
    rig:reaches("brief", "idle", 1)
    assert.same({ state = "idle", ack = "0" }, rig:beat().of.once)
    rig:answer({ "once", "stopping", 2 })
    rig:reaches("once", "idle", 2)
    step()
    assert.same({}, starts)
  end)

  it("keeps every digit of runIds and tokens", function()
    local token = "9007199254740993"
    local ids = { loop = "9223372036854775807", slow = "-9223372036854775808" }
    rig:answer({ "loop", "running", token, ids.loop }, { "slow", "running", token, ids.slow })
    assert.equal(ids.slow, rig:reaches("slow", "running", token).run_id)
    assert.equal(ids.loop, rig:reaches("loop", "running", token).run_id)
    assert.same({ "loop " .. ids.loop, "slow " .. ids.slow }, starts)
    assert.equal(ids.loop, rig.worker:status().processes.loop.run_id)
  end)

  it("runs a start with no usable runId, with a warning and no capture", function()
    rig:answer({ "boom", "running", 1 }, { "once", "running", 1, "9223372036854775808" })
    assert.is_nil(rig:reaches("boom", "failed", 1).run_id)
    assert.same({}, rig:beat().logs)
    assert.same({ "once nil", "boom nil" }, starts)
    assert.equal(2, rig:count_logged("without a usable runId"))
  end)

  it("skips malformed entries and unknown states, and applies their siblings", function()
    rig:respond(
      200,
      [[{"next": [1, {"processes": 2}], "processes": [null, 7, {"name": 3},
        {"name": "once", "desiredState": "running", "desiredToken": "1"},
        {"name": "boom", "desiredState": "running", "desiredToken": 1.0},
        {"name": "brief", "desiredState": "paused", "desiredToken": 1},
        {"name": "ghost", "desiredState": "running", "desiredToken": 1},
        {"name": "loop", "desiredState": "running", "desiredToken": 1, "runId": 9, "x": {}}]}]]
    )
    rig:reaches("loop", "running", 1)
    assert.same({ "loop 9" }, starts)
    assert.equal("0", rig:beat().of.brief.ack)
  end)
end)
