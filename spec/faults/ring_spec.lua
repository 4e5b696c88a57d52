local Child = require("spec.support.child")
local Shim = require("spec.faults.support.shim")

-- Leaves the I/O thread about to ring for an event that Lua has already taken.
local OUTRUN = [[
  local native, wait = require("synapsys.native"), require("spec.support.wait")
  local hold = os.getenv("SHIM_FOLDER") .. "/rings-are-held"
  assert(io.open(hold, "w")):close()
  local settings = { log_queue_bytes = 4096, log_batch_lines = 1, log_batch_bytes = 1024 }
  local engine = assert(native.engine(settings, {}, 0))
  assert(engine:open())
  local timer = assert(native.delay(engine, 1, 0))
  wait.till("the event", function()
    return engine:next_event() == "wait_over"
  end)
  assert(not engine:next_event())
]]

describe("a ring that comes after its event was taken", function()
  local shim, child

  local function passes(source)
    shim = Shim.new()
    child = Child.lua(OUTRUN .. source, { env = shim:environment() })
    assert.equal(0, child:wait(), child:stderr())
  end

  after_each(function()
    child:close()
    shim:close()
  end)

  it("is cleared by the next step, so that the host does not spin", function()
    passes([[
      assert(not native.is_ready(engine:pollfd(), "r", 0))
      os.remove(hold)
      assert(native.is_ready(engine:pollfd(), "r", 60))
      assert(not native.is_quiet(engine, math.huge), "a step would do nothing")
      assert(not engine:next_event())
      assert(not native.is_ready(engine:pollfd(), "r", 0), "the descriptor is still ready")
    ]])
  end)

  it("is awaited before the descriptor's number is given up", function()
    passes([[
      os.execute(("(sleep 0.2; rm %q) &"):format(hold))
      engine:close()
      assert(not io.open(hold), "it closed with the ring still to come")
    ]])
  end)
end)
