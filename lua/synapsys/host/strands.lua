--- The scheduler for hosts that have threads of their own. Each task runs on one of those, here
--- called a strand, so that it can use the host's sockets. A run keeps its strands for its later
--- tasks, since some hosts free a thread only with the one that made it.
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")

local now = native.now
local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

---@class synapsys.Strand
---@field task synapsys.Task|false
---@field signal? any
---@field asleep? boolean

---@class synapsys.Strands: synapsys.Scheduler
---@field package hooks synapsys.host.Hooks
---@field package worked number seconds of tasks' work since the host's loop last had a turn
local Strands = {}
Strands.__index = Strands

local SLICE = 0.002
local LONGEST_WAIT = 86400
local NOTHING = { n = 0 }
local TASK = "synapsys.task" -- the key in a thread's storage

-- While there are none, other code's output does not even look for a task.
local hidden_strands = 0

---@param hooks synapsys.host.Hooks
---@return synapsys.Strands
function Strands.new(hooks)
  return setmetatable(
    { now = now, most_spare_threads = math.huge, hooks = hooks, worked = 0 },
    Strands
  )
end

---@param self synapsys.Strands
---@param strand synapsys.Strand
---@param seconds number
local function rest(self, strand, seconds)
  strand.signal = strand.signal or self.hooks.signal()
  strand.asleep = seconds > 0
  self.hooks.wait(strand.signal, math.min(seconds, LONGEST_WAIT))
  if strand.asleep or seconds == 0 then -- a wake may come without the loop's having turned
    self.worked = 0
  end
  strand.asleep = false
end

---@param self synapsys.Strands
---@param strand synapsys.Strand
local function rouse(self, strand)
  if strand.asleep then
    strand.asleep = false
    self.hooks.wake(strand.signal)
  end
end

---@param self synapsys.Strands
---@param task synapsys.Task
---@param answer? table nil to reject the task's foreign yield
---@return synapsys.TaskState
local function advance(self, task, answer)
  local in_sight, outer_task = not self.hooks.storage, current.task
  local state
  current.task = in_sight and task
  if answer then
    state = task:advance(task.handle:stop_reason(), unpack(answer, 1, answer.n))
  else
    state = task:reject_yield()
  end
  current.task = in_sight and outer_task
  return state
end

local function answer_of(understood, ...)
  return understood and { n = select("#", ...), ... } or nil
end

---@param self synapsys.Strands
---@param strand synapsys.Strand
---@param task synapsys.Task
local function run_task(self, strand, task)
  local engine, handle, hooks = task.run.engine, task.handle, self.hooks
  local answer = NOTHING ---@type table?
  while true do
    if self.worked >= SLICE and task.run.began then
      rest(self, strand, 0) -- tasks that only wake each other would starve the host
    end
    handle:enter(SLICE, math.huge)
    if hooks.storage then
      engine:leave() -- or a body that waits on a socket would be blamed for holding the VM
    end
    local began = now()
    local state = advance(self, task, answer)
    while state == "ready" and not task.handle:slice_is_spent() and not task.scope.first do
      state = advance(self, task, NOTHING)
    end
    engine:leave()
    answer, self.worked = NOTHING, self.worked + now() - began
    if state == "done" then
      return
    elseif state == "foreign" then
      answer = hooks.forward and answer_of(hooks.forward(unpack(task.yielded, 1, task.yielded.n)))
    else
      rest(self, strand, state == "parked" and math.max(task.deadline - now(), 0) or 0)
      task.parked = false
    end
  end
end

--- For code in a coroutine or thread that a body has made for itself.
---@param storage fun(): table?
---@return fun(): synapsys.Task?
local function finder(storage)
  return function()
    local table = storage()
    local strand = table and table[TASK]
    return strand and strand.task or nil
  end
end

---@param self synapsys.Strands
---@param strand synapsys.Strand
---@param run synapsys.Run
local function live(self, strand, run)
  local storage = self.hooks.storage
  if storage then
    local table = storage() --[[@as table]]
    table[TASK] = table[TASK] or strand -- a run's strands may share one, which is then its body's
    hidden_strands, current.lookup = hidden_strands + 1, current.lookup or finder(storage)
  end
  while strand.task or not run.finished do
    if strand.task then
      run_task(self, strand, strand.task)
      strand.task = false
      run.spare_strands = run.spare_strands or {}
      run.spare_strands[#run.spare_strands + 1] = strand
    else
      rest(self, strand, LONGEST_WAIT)
    end
  end
  while run.spare_strands and run.spare_strands[1] do
    rouse(self, table.remove(run.spare_strands))
  end
  if storage then
    hidden_strands = hidden_strands - 1
    current.lookup = hidden_strands > 0 and current.lookup
  end
end

---@param task synapsys.Task
---@param spawner? synapsys.Task
---@return boolean? spawned
---@return string? problem
function Strands:spawn(task, spawner)
  local run = task.run
  local strand = run.spare_strands and table.remove(run.spare_strands)
  if not strand then
    -- A host may run the new thread at once, but the task must not begin inside its spawner.
    strand = { task = not spawner and task }
    task.strand = strand
    local spawned, problem = self.hooks.spawn(function(refusal)
      if refusal then
        return run:finish_at_once(refusal)
      end
      live(self, strand, run)
    end, spawner ~= nil)
    if not spawned then
      return false, problem
    end
  end

  if spawner then
    strand.task, task.strand = task, strand
    rouse(self, strand)
  end
  return true
end

---@param task synapsys.Task
function Strands:wake(task)
  if task.parked then
    task.parked = false
    rouse(self, task.strand)
  end
end

---@return number
function Strands:idle_until()
  return 0
end

---@param supervisor synapsys.Supervisor
---@return boolean
function Strands:drive(supervisor)
  if not self.hooks.pause(SLICE) then
    return false
  end
  while supervisor:dispatch() do
  end
  return true
end

return Strands
