local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")
local system = require("spec.support.system")

local PAUSE = tonumber(os.getenv("PAUSE_SECONDS") or 2.5)

local TICKER = [[
  worker:endless("tick", function(ctx)
    for count = 1, math.huge do
      print(("tick %d"):format(count))
      io.stdout:flush()
      ctx:sleep(0.05)
    end
  end)
  worker:progressive("boom", function() error("kaboom") end)
  assert(worker:run())
]]

local function ticks_on(rig)
  local seen = #rig:messages(1)
  rig:till("more ticks", function()
    return #rig:messages(1) > seen + 3
  end)
  for index, message in ipairs(rig:messages(1)) do
    assert.equal("tick " .. index, message)
  end
end

describe("a hostile host", function()
  after_each(Rig.close_all)

  it("whose logger throws, prints or yields loses no line and captures none", function()
    for _, misdeed in ipairs({ "error('no log')", "print(message)", "coroutine.yield(1)" }) do
      local rig = Rig.core()
      rig:launch([[
        worker = require("synapsys").new({ logger = function(_, message) ]] .. misdeed .. [[ end })
        worker:progressive("boom", function(ctx) ctx:log("info", "hello") return nil, "kaboom" end)
        worker:run()
      ]])
      rig:answer({ "boom", "running", 1, 1 })
      rig:reaches("boom", "failed", 1)
      assert.same({ "hello", "'boom' failed: kaboom" }, rig:messages(1))
      rig.child:prints("%[boom%] hello.*%[Synapsys%] 'boom' failed: kaboom")
    end
  end)

  it("whose logger shuts the worker down gets an orderly shutdown", function()
    local rig = Rig.core()
    rig:launch([[
      worker = require("synapsys").new({ logger = function() worker:shutdown() end })
      print(worker:run())
    ]])
    rig:respond(503)
    assert.same({ 0, "true\n" }, { (rig:till_exit()), rig.child:stdout() })
  end)

  it("that has closed its standard streams still has its output reach Core", function()
    local rig = Rig.core()
    rig.shell = 'exec "$@" <&- >&- 2>&-'
    rig:launch(TICKER)
    rig:answer({ "tick", "running", 1, 1 }, { "boom", "running", 1, 2 })
    ticks_on(rig)
    rig.child:signal("TERM")
    assert.equal(0, (rig:till_exit()))
  end)

  it("whose stderr has no reader is not killed by a warning", function()
    local rig = Rig.core()
    rig.shell = 'exec bash -c \'exec 2> >(:); wait $!; exec "$@"\' bash "$@"'
    rig:launch(TICKER)
    rig:answer({ "tick", "running", 1, 1 }, { "boom", "running", 1, 2 })
    rig:reaches("boom", "failed", 1)
    ticks_on(rig)
  end)

  it("whose wall clock steps keeps beating and sleeping as before #unsanitized", function()
    local rig, folder = Rig.core(), system.temp_folder()
    finally(function()
      system.remove(folder)
    end)
    local offset = system.write(folder .. "/offset", "+0")
    rig.shell = "LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) DONT_FAKE_MONOTONIC=1 "
      .. ('FAKETIME_NO_CACHE=1 FAKETIME_TIMESTAMP_FILE=%s exec "$@"'):format(offset)
    rig:launch(TICKER)
    rig:answer({ "tick", "running", 1, 1 })
    for _, years in ipairs({ -3, 3 }) do
      os.rename(system.write(offset .. ".new", ("%+dy"):format(years)), offset)
      ticks_on(rig)
      ticks_on(rig)
      local logs = rig:beat().logs
      assert.near(os.date("!%Y") + years, tonumber(logs[#logs].timestamp:sub(1, 4)), 1)
    end
    assert.equal("", rig.child:complaints())
  end)

  it("that stops stepping gets warnings, bounded queues and no burst #pause", function()
    local rig, ticks, starts = Rig.new(), 0, 0
    rig.worker:endless("tick", function(ctx)
      while ctx:wait(0.2) do
        ticks = ticks + 1
      end
    end)
    rig.worker:progressive("late", function()
      starts = starts + 1
    end)
    rig:start()
    rig:answer({ "tick", "running", 1, 1 })
    rig:reaches("tick", "running", 1)
    rig.peer.meanwhile, ticks = nil, 0
    local resume_at, token = native.now() + math.max(PAUSE, 3.5), 0
    repeat
      token = token + 1
      rig:respond(500 + token % 2) -- each failure and each recovery is a line for the log
      rig:answer({ "late", "running", token, token })
    until native.now() > resume_at
    assert.equal("0", rig:beat().of.late.ack)
    rig.worker:step(0.1)
    assert.same({ 1, 1 }, { ticks, starts })
    assert.equal(1, rig:count_logged("bodies ran %d+ s late"))
    assert.is_true(rig:count_logged("heartbeat failed") + rig:count_logged("restored") <= 32)
  end)

  it("that is stopped for a long time resumes with no burst #pause", function()
    local rig = Rig.core()
    rig:launch(TICKER, { eager_heartbeats = "false", request_timeout = "1h" })
    rig:answer({ "tick", "running", 1, 1 })
    rig:reaches("tick", "running", 1)
    rig.child:signal("STOP")
    rig:answer()
    native.sleep(PAUSE)
    local ticks, resumed_at = #rig:messages(1), native.now()
    rig.child:signal("CONT")
    rig:answer()
    rig:beat()
    local elapsed = native.now() - resumed_at
    assert.is_true(elapsed >= 1)
    assert.is_true(#rig:messages(1) - ticks <= (elapsed + 1) / 0.05)
    ticks_on(rig)
  end)
end)
