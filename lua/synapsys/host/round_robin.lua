--- The worker's own scheduler, for hosts that call `step` and have no threads to lend.
local Deadlines = require("synapsys.host.deadlines")
local Task = require("synapsys.runtime.task")
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")

local resume, STATES = coroutine.resume, Task.STATES

---@class synapsys.RoundRobin: synapsys.Scheduler
---@field wake_at number when a task next needs to run
---@field slice number
---@field running boolean
---@field next_up synapsys.Task|false the ready tasks form a ring
---@field private resumed synapsys.Task|false the one that is executing
---@field private favours boolean whether a task that wakes now goes ahead of the ready ones
---@field private displaced synapsys.Task|false no more are woken by timers until it has run
---@field private deadlines synapsys.Deadlines
---@field private driven synapsys.Supervisor|false set while the host has nothing else to do
local RoundRobin = {}
RoundRobin.__index = RoundRobin

-- Short enough that a new command waits under a millisecond for a busy body's checkpoint.
local SLICE = 0.0005
local DRIVE_BUDGET = 0.005
local NEVER = math.huge

-- So that thousands of timers that are due together do not overrun one step.
local WAKES_PER_ROUND = 16

---@return synapsys.RoundRobin
function RoundRobin.new()
  return setmetatable({
    now = native.now,
    most_spare_threads = 32,
    slice = SLICE,
    wake_at = NEVER,
    running = false,
    next_up = false,
    resumed = false,
    favours = false,
    displaced = false,
    driven = false,
    deadlines = Deadlines.new(),
  }, RoundRobin)
end

--- Adds a task to the ring: behind the other ready tasks, but ahead of the one that is executing.
---@private
---@param task synapsys.Task
function RoundRobin:link(task)
  local first = self.next_up
  local goes_first = not first or first == self.resumed
  if self.favours and first and (not self.displaced or self.displaced == first) then
    self.displaced, goes_first = first, true
  end
  local following = self.favours and self.displaced or self.resumed or first or task
  local previous = following.previous or task
  task.next, task.previous = following, previous
  previous.next, following.previous = task, task
  task.parked = false
  if goes_first then
    self.next_up = task
  end
  if not self.running then
    self.wake_at = self.now()
  end
end

---@private
---@param task synapsys.Task
function RoundRobin:unlink(task)
  local following, previous = task.next, task.previous
  previous.next, following.previous = following, previous
  task.next, task.previous = false, false
  if self.next_up == task then
    self.next_up = following ~= task and following or false
  end
end

--- A body goes first, so that a start is acknowledged only as it begins.
---@param task synapsys.Task
---@param spawner? synapsys.Task
---@return boolean
function RoundRobin:spawn(task, spawner)
  local favours = self.favours
  self.favours = false
  self:link(task)
  self.favours = favours
  if not spawner then
    self.next_up = task
  end
  return true
end

---@param task synapsys.Task
function RoundRobin:wake(task)
  if task.parked then
    if task.rank then
      self.deadlines:remove(task)
    end
    self:link(task)
  end
end

---@param task synapsys.Task
---@return number
function RoundRobin:idle_until(task)
  local supervisor = task.next == task and self.driven
  return supervisor and math.min(self.deadlines:earliest(), supervisor:give_up_at()) or 0
end

--- Files a task that has just run, and returns when it next needs a timer.
---@private
---@param task synapsys.Task
---@param state synapsys.TaskState
---@return number
function RoundRobin:file(task, state)
  while state == "foreign" do
    state = task:reject_yield()
  end
  if state == "ready" then
    return NEVER
  end
  local deadline = state == "parked" and task.deadline or NEVER
  task.parked = false -- it stays ready if there is no memory for its timer
  if deadline < NEVER then
    self.deadlines:add(task)
  end
  self:unlink(task)
  task.parked = state == "parked"
  if state == "done" then
    task.thread = false -- later tasks use it, and whatever holds this one would hold them all
  end
  return deadline
end

--- Runs at least one ready task, and more until the limit or an event.
---@param limit number
function RoundRobin:run_ready(limit)
  local slice = self.slice
  local task = self.next_up --[[@as synapsys.Task]]
  local enter = task.handle.enter
  local _, stop_reason = enter(task.handle, slice, limit)
  repeat
    self.next_up, self.resumed, current.task = task.next, task, task
    if task == self.displaced then
      self.displaced = false
    end
    local scope, state = task.scope, nil
    if stop_reason or task.call or scope.cancellation or scope.deadline < NEVER then
      state = task:advance(stop_reason)
    else -- all that is left of `advance` when there is nothing to begin or to cancel
      task.waiting = false
      local ok, first, second = resume(task.thread --[[@as thread]])
      if not ok or first ~= nil or second ~= nil then
        state = STATES[first] or task:classify(ok, first, second)
      end
    end
    if state and state ~= "ready" then
      local deadline = self:file(task, state)
      limit = deadline < limit and deadline or limit
    end
    task = self.next_up --[[@as synapsys.Task]]
    if not task then
      return
    end
    local interrupted
    interrupted, stop_reason = enter(task.handle, slice, limit)
  until interrupted
end

--- Tasks that an event or a timer wakes go first, so that busy ones do not make them late. Then a
--- busy one has its turn before that happens again, so that sleepers cannot starve it.
---@private
---@param supervisor synapsys.Supervisor
---@param deadline number
function RoundRobin:run_rounds(supervisor, deadline)
  local deadlines, outer_task, now = self.deadlines, current.task, self.now()
  repeat
    local may_wake, was_idle = not self.displaced, not self.next_up
    self.favours = may_wake and not was_idle
    local busy = supervisor:dispatch()
    for _ = 1, may_wake and WAKES_PER_ROUND or 0 do
      if deadlines:earliest() > now then
        break
      end
      self:wake(deadlines[1])
    end
    self.favours = false
    if self.next_up then
      self.displaced = was_idle and self.next_up.previous or self.displaced -- so these keep order
      self:run_ready(math.min(deadline, deadlines:earliest()))
      self.resumed, current.task, busy = false, outer_task, true
      supervisor.engine:leave()
    end
    now = self.now()
  until not busy or now >= deadline
end

--- Handles events and runs what is ready, for about `budget` seconds. Never waits.
---@param supervisor synapsys.Supervisor
---@param budget number
function RoundRobin:step(supervisor, budget)
  local outer_task = current.task
  self.running, self.wake_at, current.steps = true, -NEVER, current.steps + 1
  local ok, problem = pcall(self.run_rounds, self, supervisor, self.now() + budget)
  self.running, self.favours, self.resumed, self.driven = false, false, false, false
  current.task, current.steps = outer_task, current.steps - 1
  local now = self.now()
  self.wake_at = (self.next_up or not ok) and now or math.max(now, self.deadlines:earliest())
  if not ok then
    supervisor.engine:leave()
    error(problem, 0)
  end
end

--- Blocks until there is work, and does some.
---@param supervisor synapsys.Supervisor
---@return boolean
function RoundRobin:drive(supervisor)
  if self.running then
    return false
  end
  local wait = math.min(self.wake_at, supervisor:give_up_at()) - self.now()
  if wait > 0 then
    native.is_ready(supervisor.engine:pollfd(), "r", wait)
  end
  self.driven = supervisor
  self:step(supervisor, DRIVE_BUDGET)
  return true
end

return RoundRobin
