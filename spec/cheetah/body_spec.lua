local LocalCore = require("spec.support.local_core")
local node = require("synapsys.cheetah.node")
local samples = require("spec.cheetah.samples")
local synapsys = require("synapsys")

describe("a body that waits on the node", function()
  local core, worker, returns, outcome

  before_each(function()
    core, returns, outcome = LocalCore.new(), assert(node.new({ sqlite = ":memory:" })), nil
    worker = synapsys.new({
      core_url = core.url,
      core_token = core.token,
      worker_name = "shop",
      heartbeat_interval = 1,
      eager_heartbeats = true,
      log_level = "warn",
    })
    worker:endless("await", function()
      outcome = assert(returns:wait("alice", "c", "1h"))
    end)
    assert(worker:start())
    function core.meanwhile()
      worker:step()
    end
    core:start("await")
    core:reaches("await", "running")
  end)

  after_each(function()
    worker:shutdown()
    returns:close()
    core:close()
  end)

  it("yields to its host, and is resolved locally", function()
    local text = samples.response("result", "c", 1)
    assert.is_true(returns:ingest("alice", text).rpc_resolved_locally)
    core:reaches("await", "idle")
    assert.equal(text, outcome)
  end)

  it("can be stopped, and is then no longer a waiter", function()
    core:stop("await")
    core:reaches("await", "idle")
    assert.is_false(
      returns:ingest("alice", samples.response("result", "c", 1)).rpc_resolved_locally
    )
    assert.is_nil(outcome)
  end)
end)
