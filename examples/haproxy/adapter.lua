-- A Synapsys adapter for HAProxy, which docs/hosts.md explains.
-- luacheck: read globals core
local host = require("synapsys.host")

local adapter = {}

-- HAProxy 2.6 can neither wake a task nor watch a descriptor, so every wait is a short sleep.
local TICK = 0.01

local function nap(seconds)
  core.msleep(math.ceil(math.min(seconds, TICK) * 1000))
  debug.sethook() -- or HAProxy would switch tasks in the middle of the SDK's work
end

local LEVELS = { debug = core.debug, info = core.info, warn = core.warning, error = core.err }

local function hear_log(level, message)
  if level < core.debug then
    return tostring(message), level <= core.warning
  end
end

local function tap(name, level)
  local function hear(message)
    return hear_log(level, message)
  end
  return { core, name, hear }
end

local hooks = {
  spawn = function(main)
    -- HAProxy 2.6 crashes if a task is registered from a coroutine.
    host.call(core.register_task, function()
      debug.sethook()
      main()
    end)
    return true
  end,
  wait = function(_, seconds)
    nap(seconds)
  end,
  wake = function() end,
  watch = function()
    nap(TICK)
  end,
  log = function(level, message)
    core.log(LEVELS[level], message)
  end,
  taps = {
    { core, "log", hear_log },
    tap("Info", core.info),
    tap("Warning", core.warning),
    tap("Alert", core.alert),
  },
}

-- Tasks begin after HAProxy has forked, so the heartbeat thread is started from one.
function adapter.attach(worker)
  core.register_task(function()
    debug.sethook()
    assert(host.attach(worker, hooks))
    repeat
      core.msleep(200)
      debug.sethook()
    until core.get_info().Stopping == 1
    worker:shutdown()
  end)
end

return adapter
