--- Threads, waits and output under nginx. Each run has a timer of its own, since a long-lived timer
--- never frees the coroutines that it makes. The run's tasks are light threads of that timer.

--- Filled in once this nginx worker owns the worker.
---@class synapsys.OpenRestyLine
---@field link synapsys.host.Link
---@field listen fun() waits for the worker's next event
---@field changed fun() a run may have changed its state
---@field hand_over fun() lets another nginx worker take over

local TICK = 0.001 -- anything shorter does not let nginx's event loop run
local TICKS_FOR_A_TIMER = 5
local LOG_LEVELS = { debug = "INFO", info = "NOTICE", warn = "WARN", error = "ERR" }

--- Debug lines are left out: libraries put things there that were never meant to leave the machine.
---@param level any
---@return string? text
---@return boolean? is_error
local function hear_log(level, ...)
  if type(level) == "number" and level < ngx.DEBUG then
    local words = { ... }
    for index = 1, select("#", ...) do
      words[index] = words[index] == ngx.null and "null" or tostring(words[index])
    end
    return table.concat(words), level <= ngx.WARN
  end
end

--- It would end the timer, and leave the run in flight for ever.
local function refuse_exit()
  error("[Synapsys] ngx.exit cannot end a run; return from the body instead", 0)
end

--- The SDK's warnings tell of outages, so they go as errors where `error_log` would hide them.
---@type synapsys.Sink
local function log(level, message)
  local hidden = level == "warn" and require("ngx.errlog").get_sys_filter_level() < ngx.WARN
  ngx.log(hidden and message:find("^%[Synapsys%]") and ngx.ERR or ngx[LOG_LEVELS[level]], message)
end

---@param line synapsys.OpenRestyLine
---@return synapsys.host.Hooks
return function(line)
  local unconfirmed = {} -- those whose timers have yet to fire

  local function on_timer(_, main)
    unconfirmed[main] = nil
    line.changed()
    main()
    line.changed()
    return ngx.exit(ngx.OK) -- ends any light thread that the body has left
  end

  --- Past lua_max_running_timers nginx drops a timer, and tells only its error log.
  local function confirm_timers()
    for _ = 1, TICKS_FOR_A_TIMER do
      if next(unconfirmed) then
        ngx.sleep(TICK)
      end
    end
    for main in pairs(unconfirmed) do
      unconfirmed[main] = nil
      main("nginx dropped its timer; raise lua_max_running_timers")
    end
  end

  return {
    log = log,
    last_beat = function()
      line.hand_over()
    end,
    taps = { { ngx, "log", hear_log }, { ngx, "exit", refuse_exit, always = true } },
    spawn = function(main, within_run)
      if within_run then
        return ngx.thread.spawn(main)
      end
      local created, problem = ngx.timer.at(0, on_timer, main)
      if not created then
        return false, "nginx gave it no timer (" .. problem .. "); see lua_max_pending_timers"
      end
      unconfirmed[main] = true
      return true
    end,
    signal = function()
      return require("ngx.semaphore").new()
    end,
    wait = function(semaphore, seconds)
      semaphore:wait(math.max(math.ceil(seconds * 1000), 1) / 1000 + TICK / 2) -- nginx rounds down
    end,
    wake = function(semaphore)
      semaphore:post()
    end,
    watch = function()
      confirm_timers()
      line.changed()
      line.listen()
    end,
    pause = function(seconds, can_yield)
      if ngx.get_phase() == "exit_worker" then -- the event loop is over
        line.link:abandon("nginx exited before it could end or clean up")
        return true
      end
      return can_yield and pcall(ngx.sleep, seconds) -- some phases forbid it
    end,
    storage = function()
      return ngx.get_phase() == "timer" and ngx.ctx or nil
    end,
  }
end
