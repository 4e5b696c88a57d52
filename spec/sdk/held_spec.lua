local Rig = require("spec.sdk.rig")
local host = require("synapsys.host")

describe("a worker that takes over from another", function()
  after_each(Rig.close_all)

  local function start(rig, hooks, held)
    local link = host.link(rig.worker, hooks)
    assert(link:start(held))
    function rig.peer.meanwhile()
      rig.worker:step()
    end
    return rig.worker._service.engine
  end

  it("defers a held process's start until its release, and runs the others", function()
    local rig = Rig.new()
    rig.worker:progressive("held", type):progressive("free", type)
    local engine = start(rig, {}, { held = "1798909427896010573" })
    local waiting = { state = "stopping", ack = "0", run_id = "1798909427896010573" }
    assert.same(waiting, rig:beat().of.held)
    rig:answer({ "held", "running", 3, 8 }, { "free", "running", 1, 9 })
    rig:reaches("free", "idle", 1)
    assert.same(waiting, rig:beat().of.held)

    assert.same({ false, true, false }, { engine:release(2), engine:release(1), engine:release(1) })
    rig:answer({ "held", "running", 3, 8 })
    assert.equal("8", rig:reaches("held", "idle", 3).run_id)
  end)

  it("does not wait for a held process when it shuts down", function()
    local rig = Rig.core()
    rig:launch(
      [[
      local link = require("synapsys.host").link(worker:endless("held", type), {})
      assert(link:start({ held = true }))
      repeat worker:step() until worker:status().connection == "connected"
      assert(worker:shutdown("1h"))
    ]],
      { heartbeat_interval = "1h" }
    )
    local status, beats = rig:till_exit()
    assert.same({ 0, 2, "stopping" }, { status, #beats, beats[2].of.held.state })
  end)

  it("can be started once the other's final beat is over, though its bodies remain", function()
    local rig = Rig.core()
    rig:launch(
      [[
      local over = false
      worker:endless("slow", function(ctx)
        worker:shutdown("2s")
        ctx:shield(function() repeat ctx:sleep(0.01) until over end)
      end)
      assert(require("synapsys.host").attach(worker, { last_beat = function()
        over = true
        print("last beat", worker:status().processes.slow.state)
      end }))
      while worker:step() do require("synapsys.native").sleep(0.005) end
      print(worker:shutdown())
    ]],
      { heartbeat_interval = "1h", eager_heartbeats = "no" }
    )
    rig:answer({ "slow", "running", 1, 1 })
    assert.equal("stopping", rig:beat().of.slow.state)
    assert.equal("", rig.child:stdout())
    assert.equal(0, (rig:till_exit()))
    assert.equal("last beat\tstopping\ntrue\n", rig.child:stdout())
  end)
end)
