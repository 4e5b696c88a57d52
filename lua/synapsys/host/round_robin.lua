--- The worker's own round-robin scheduler, for hosts that have no threads to lend.
local Timers = require("synapsys.host.deadlines")
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")

local resume = coroutine.resume

--- All that differs between hosts.
---@class synapsys.Host
---@field now fun(): number
---@field spawn fun(self, task: synapsys.Task): boolean?, string? false or nil if it cannot be run
---@field wake fun(self, task: synapsys.Task) ends a park, and does nothing at other times
---@field drive fun(self, supervisor: synapsys.Supervisor) works or waits for a while, in shutdown
---@field can_drive fun(self): boolean whether the calling code may do so
---@field on_close? fun(self) just before the worker's descriptor is closed
---@field sites? synapsys.Site[] what capture tees, if not the standard functions
---@field sink? synapsys.Sink the host's log
---@field poll_advice? string what to use instead of ctx:poll

---@class synapsys.Scheduler: synapsys.Host
---@field wake_at number when a task next needs to run
---@field slice number
---@field running boolean
---@field private next_up synapsys.Task|false the ready tasks form a ring
---@field private timers synapsys.Timers
local Scheduler = {}
Scheduler.__index = Scheduler

-- Short enough that a new command waits under a millisecond for a busy body's checkpoint.
local SLICE = 0.0005
local DRIVE_BUDGET = 0.005
local NEVER = math.huge

-- So that thousands of timers that are due together do not overrun one step.
local WAKES_PER_ROUND = 16

---@return synapsys.Scheduler
function Scheduler.new()
  return setmetatable({
    now = native.now,
    slice = SLICE,
    wake_at = NEVER,
    running = false,
    next_up = false,
    timers = Timers.new(),
  }, Scheduler)
end

--- Adds a task at the end of the ring.
---@private
---@param task synapsys.Task
function Scheduler:link(task)
  local first = self.next_up or task
  local last = first.previous or task
  task.next, task.previous = first, last
  last.next, first.previous, self.next_up = task, task, first
  if not self.running then
    self.wake_at = self.now()
  end
end

---@private
---@param task synapsys.Task
function Scheduler:unlink(task)
  local following, previous = task.next, task.previous
  previous.next, following.previous = following, previous
  task.next, task.previous = false, false
  if self.next_up == task then
    self.next_up = following ~= task and following or false
  end
end

--- A new task goes first, so that a start is acknowledged only as its body begins.
---@param task synapsys.Task
---@return boolean
function Scheduler:spawn(task)
  self:link(task)
  self.next_up = task
  return true
end

---@param task synapsys.Task
function Scheduler:wake(task)
  if task.parked then
    task.parked = false
    if task.rank then
      self.timers:remove(task)
    end
    self:link(task)
  end
end

--- Files a task that has just run, and returns when it next needs a timer.
---@private
---@param task synapsys.Task
---@param state synapsys.TaskState
---@return number
function Scheduler:file(task, state)
  while state == "foreign" do
    state = task:reject_yield()
  end
  local deadline = state == "parked" and task.deadline or NEVER
  task.parked = false -- it stays ready if there is no memory for its timer
  if deadline == 0 or state == "ready" then
    return NEVER
  elseif deadline < NEVER then
    self.timers:add(task)
  end
  self:unlink(task)
  task.parked = state == "parked"
  return deadline
end

--- Runs at least one ready task, and more until the limit or an event.
---@private
---@param limit number
function Scheduler:run_ready(limit)
  local slice = self.slice
  local task = self.next_up --[[@as synapsys.Task]]
  local enter = task.handle.enter
  local _, stopping = enter(task.handle, slice, limit)
  repeat
    self.next_up, current.task = task.next, task
    local thread, state = task.thread, nil
    if stopping or task.waiting or not thread then
      state = task:advance(stopping)
    else
      -- One bare yield after another is the case to make cheap.
      local ok, first, second = resume(thread)
      if not ok or first ~= nil or second ~= nil then
        state = task:classify(ok, first, second)
      end
    end
    if state then
      local deadline = self:file(task, state)
      limit = deadline < limit and deadline or limit
    end
    task = self.next_up --[[@as synapsys.Task]]
    if not task then
      return
    end
    local interrupted
    interrupted, stopping = enter(task.handle, slice, limit)
  until interrupted
end

---@private
---@param supervisor synapsys.Supervisor
---@param deadline number
function Scheduler:run_rounds(supervisor, deadline)
  local timers, outer_task, now = self.timers, current.task, self.now()
  repeat
    local busy = supervisor:dispatch()
    for _ = 1, WAKES_PER_ROUND do
      if timers:earliest() > now then
        break
      end
      self:wake(timers[1])
    end
    if self.next_up then
      self:run_ready(math.min(deadline, timers:earliest()))
      current.task, busy = outer_task, true
      supervisor.engine:leave()
    end
    now = self.now()
  until not busy or now >= deadline
end

--- Handles events and runs what is ready, for about `budget` seconds. Never waits.
---@param supervisor synapsys.Supervisor
---@param budget number
function Scheduler:step(supervisor, budget)
  local outer_task = current.task
  self.running, self.wake_at = true, -NEVER
  local ok, problem = pcall(self.run_rounds, self, supervisor, self.now() + budget)
  self.running, current.task = false, outer_task
  local now = self.now()
  self.wake_at = self.next_up and now or math.max(now, self.timers:earliest())
  if not ok then
    supervisor.engine:leave()
    error(problem, 0)
  end
end

---@return boolean
function Scheduler:can_drive()
  return not self.running
end

--- Blocks until there is work, and does some.
---@param supervisor synapsys.Supervisor
function Scheduler:drive(supervisor)
  local wait = math.min(self.wake_at, supervisor:give_up_at()) - self.now()
  if wait > 0 then
    native.is_ready(supervisor.engine:pollfd(), "r", wait)
  end
  self:step(supervisor, DRIVE_BUDGET)
end

return Scheduler
