-- The final beat gets through where an ordinary one would.
local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")

describe("the final beat", function()
  after_each(Rig.close_all)

  it("takes the kept connection when the descriptors are used up #unsanitized", function()
    local rig = Rig.core()
    rig.shell = 'ulimit -n 64 && exec "$@"'
    rig:launch(
      [[
      local leaked = {}
      worker:endless("leak", function(ctx)
        for i = 1, 64 do leaked[i] = io.open("/dev/null") end
        print("full")
        ctx:sleep("1h")
      end)
      worker:run()
    ]],
      { heartbeat_interval = "1h", eager_heartbeats = "no" }
    )
    rig:answer({ "leak", "running", 1, 1 })
    rig.child:prints("full")
    rig.child:signal("TERM")
    local _, beats = rig:till_exit()
    assert.equal(1, #beats)
    assert.same({ state = "idle", ack = "1", run_id = "1" }, beats[1].of.leak)
  end)

  it("has more than a fifth of the budget if Core is slow to answer", function()
    local rig = Rig.core()
    rig:launch(
      [[
      worker:endless("deaf", function(ctx) print("began") ctx:shield(ctx.sleep, ctx, "1h") end)
      worker:run()
    ]],
      { shutdown_timeout = "4s", heartbeat_interval = "1h", eager_heartbeats = "no" }
    )
    local function answer_slowly(...)
      rig:beat()
      native.sleep(0.85)
      rig:answer(...)
    end
    answer_slowly({ "deaf", "running", 1, 1 })
    rig.child:prints("began")
    rig.child:signal("TERM")
    answer_slowly()
    rig.child:wait()
    assert.not_matches("heartbeat failed", rig.child:stderr())
  end)
end)
