--- Tasks, waits and output under nginx. Each task has a timer of its own, since a long-lived
--- timer never frees the coroutines that it makes.
local capture = require("synapsys.runtime.capture")
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local threads = require("synapsys.host.strands")
local wait = require("synapsys.runtime.patience")

---@class synapsys.OpenRestyHost: synapsys.ThreadHost
---@field private unconfirmed table<synapsys.Task, true> their timers have yet to fire
local Host = {
  now = native.now,
  wake = threads.wake,
  hides_waits = true,
  poll_advice = "nginx can wait only on its own sockets, so use ngx.socket.tcp or ngx.socket.udp",
}
Host.__index = Host

local TASK = {} -- the key in ngx.ctx
local TICK = 0.001 -- anything shorter does not let nginx's event loop run
local EVENTS_PER_TICK = 64
local TICKS_FOR_A_TIMER = 5
local LOG_LEVELS = { debug = "INFO", info = "NOTICE", warn = "WARN", error = "ERR" }

-- So that while nothing runs here, a request's output does not even ask nginx for its phase.
local live_tasks = 0

---@return synapsys.Task?
local function find_task()
  return live_tasks > 0 and ngx.get_phase() == "timer" and ngx.ctx[TASK] or nil
end

--- Debug lines are left out: libraries put things there that were never meant to leave the machine.
---@param log function
---@param tap synapsys.Tap
---@return function
local function tee_log(log, tap)
  local quiet_log = capture.quietly(log)
  return function(level, ...)
    local output = live_tasks > 0 and tap.output()
    if output and type(level) == "number" and level < ngx.DEBUG then
      local words = { ... }
      for index = 1, select("#", ...) do
        words[index] = words[index] == ngx.null and "null" or tostring(words[index])
      end
      output:log(level <= ngx.WARN, table.concat(words))
    end
    return quiet_log(level, ...)
  end
end

--- It would end the timer, and leave the run in flight for ever.
---@param exit function
---@return function
local function refuse_exit(exit)
  return function(status)
    if live_tasks > 0 and find_task() then
      errors.misuse("ngx.exit cannot end a run; return from the body instead")
    end
    return exit(status)
  end
end

---@type synapsys.Sink
function Host.sink(level, message)
  ngx.log(ngx[LOG_LEVELS[level]], message)
end

function Host.new_signal()
  return require("ngx.semaphore").new()
end

function Host.await(semaphore, seconds)
  semaphore:wait(math.max(math.ceil(seconds * 1000), 1) / 1000 + TICK / 2) -- nginx rounds down
end

function Host.post(semaphore)
  semaphore:post()
end

function Host.give_way()
  ngx.sleep(TICK)
end

---@param host synapsys.OpenRestyHost
---@param task synapsys.Task
local function on_timer(_, host, task)
  host.unconfirmed[task] = nil ---@diagnostic disable-line: invisible
  ngx.ctx[TASK] = task
  live_tasks = live_tasks + 1
  threads.run(host, task)
  live_tasks = live_tasks - 1
end

---@param task synapsys.Task
---@return boolean
---@return string?
function Host:spawn(task)
  local created, problem = ngx.timer.at(0, on_timer, self, task)
  if not created then
    return false, "nginx gave it no timer (" .. problem .. "); see lua_max_pending_timers"
  end
  self.unconfirmed[task] = true
  return true
end

--- Past lua_max_running_timers nginx drops a timer, and tells only its error log.
---@private
function Host:confirm_timers()
  for _ = 1, TICKS_FOR_A_TIMER do
    if next(self.unconfirmed) then
      ngx.sleep(TICK)
    end
  end
  for task in pairs(self.unconfirmed) do
    self.unconfirmed[task] = nil
    if task == task.run.body then
      task.run:finish_at_once("nginx dropped its timer; raise lua_max_running_timers")
    end
  end
end

--- Handles every waiting event, letting requests through in between.
---@param supervisor synapsys.Supervisor
function Host:dispatch(supervisor)
  local handled = 0
  while supervisor:dispatch() do
    handled = handled + 1
    if handled % EVENTS_PER_TICK == 0 then
      ngx.sleep(TICK)
    end
  end
  self:confirm_timers()
end

---@return boolean
function Host:can_drive()
  return ngx.get_phase() == "exit_worker" or wait.nginx_can_yield()
end

---@param supervisor synapsys.Supervisor
function Host:drive(supervisor)
  if ngx.get_phase() ~= "exit_worker" then
    return ngx.sleep(TICK)
  end
  -- nginx's event loop is over, so no body will ever be resumed.
  for _, run in pairs(supervisor.runs) do
    run:finish_at_once("nginx exited before it could end or clean up")
  end
  if not supervisor:dispatch() then
    native.sleep(TICK)
  end
end

--- Replaces functions at once, not when this nginx worker becomes the owner, so that what a
--- module keeps in a local does not depend on when that happened.
---@param captures boolean
---@return synapsys.OpenRestyHost
function Host.new(captures)
  current.lookup = find_task
  local sites = captures and capture.standard_sites() or {}
  sites[#sites + 1] = captures and { ngx, "log", tee_log } or nil
  sites[#sites + 1] = { ngx, "exit", refuse_exit }
  local host = setmetatable({ sites = sites, unconfirmed = {} }, Host)
  capture.hold(host, sites)
  return host
end

function Host:release()
  capture.release(self)
end

return Host
