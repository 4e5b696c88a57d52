--- The scheduler for hosts that have threads of their own. Each task runs on one of those, here
--- called a strand, so that it can use the host's sockets. A run keeps its strands for its later
--- tasks, since some hosts free a thread only with the one that made it.
local Pacer = require("synapsys.host.pacer")
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")

local now, running, yield = native.now, coroutine.running, coroutine.yield
local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

---@class synapsys.Strand: synapsys.Sleeper
---@field task synapsys.Task|false

---@class synapsys.Strands: synapsys.Scheduler
---@field abandoned? boolean the host will resume no thread again
---@field package hooks synapsys.host.Hooks
---@field pacer synapsys.Pacer
local Strands = {}
Strands.__index = Strands

local SLICE = Pacer.SLICE
local NOTHING = { n = 0 }
local TASK = "synapsys.task" -- the key in a thread's storage

local CALL = {}

--- The host's threads that are inside `Strands.call`, and for whom.
---@type table<thread, synapsys.Task>
local lent = setmetatable({}, { __mode = "k" })

--- Set once a host that suspends tasks without a yield has run one.
---@type (fun(): table?)?
local host_storage

-- While there are none, other code's output does not even look for a task.
local out_of_sight = 0

--- For code that runs for a task outside the task's own coroutines.
---@return synapsys.Task?
local function lookup()
  local storage = host_storage and host_storage()
  local strand = storage and storage[TASK]
  return lent[running()] or strand and strand.task or nil
end

---@param change integer
local function count_out_of_sight(change)
  out_of_sight = out_of_sight + change
  current.lookup = out_of_sight > 0 and lookup
end

---@param hooks synapsys.host.Hooks
---@return synapsys.Strands
function Strands.new(hooks)
  local strands = { now = now, most_spare_threads = math.huge, hooks = hooks }
  strands.pacer = Pacer.new(hooks)
  return setmetatable(strands, Strands)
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

--- Does on the host's thread what the task has yielded for. Nil if nobody knows what that is.
---@param self synapsys.Strands
---@param task synapsys.Task
---@return table?
local function answer_yield(self, task)
  local yielded = task.yielded --[[@as table]]
  local forward = self.hooks.forward
  task.yielded = nil
  if not rawequal(yielded[1], CALL) then
    return forward and answer_of(forward(unpack(yielded, 1, yielded.n)))
  end
  local thread = running()
  lent[thread] = task
  count_out_of_sight(1)
  local answer = answer_of(true, pcall(unpack(yielded, 2, yielded.n)))
  count_out_of_sight(-1)
  lent[thread] = nil
  return answer
end

---@param self synapsys.Strands
---@param strand synapsys.Strand
---@param task synapsys.Task
local function run_task(self, strand, task)
  local engine, handle, hooks = task.run.engine, task.handle, self.hooks
  local answer = NOTHING ---@type table?
  while true do
    if self.pacer:is_spent() and task.run.began then
      self.pacer:await_turn(strand)
    end
    handle:enter(SLICE, math.huge)
    if hooks.storage then
      engine:leave() -- or a body that waits on a socket would be blamed for holding the VM
    end
    local began = now()
    local state = advance(self, task, answer)
    engine:leave()
    answer, self.pacer.worked = NOTHING, self.pacer.worked + now() - began
    if state == "done" then
      return
    elseif state == "foreign" then
      answer = answer_yield(self, task)
    elseif state == "ready" then
      if not self.pacer:is_spent() then -- or else it gives way above
        self.pacer:rest(strand, 0)
      end
    else
      repeat
        self.pacer:rest(strand, math.max(task.deadline - now(), 0))
      until not task.parked or now() >= task.deadline
      task.parked = false
    end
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
    host_storage = storage
    count_out_of_sight(1)
  end
  while strand.task or not run.finished do
    if strand.task then
      run_task(self, strand, strand.task)
      strand.task = false
      run.spare_strands = run.spare_strands or {}
      run.spare_strands[#run.spare_strands + 1] = strand
    else
      self.pacer:rest(strand, math.huge)
    end
  end
  while run.spare_strands and run.spare_strands[1] do
    self.pacer:rouse(table.remove(run.spare_strands))
  end
  if storage then
    count_out_of_sight(-1)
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
    self.pacer:rouse(strand)
  end
  return true
end

---@param task synapsys.Task
function Strands:wake(task)
  if task.parked then
    task.parked = false
    self.pacer:rouse(task.strand)
  end
end

---@return number
function Strands:idle_until()
  return 0
end

---@param supervisor synapsys.Supervisor
---@return boolean
function Strands:drive(supervisor)
  if self.abandoned then
    native.is_ready(supervisor.engine:pollfd(), "r", SLICE)
  elseif not self.hooks.pause(SLICE, native.can_yield()) then
    return false
  end
  while supervisor:dispatch() do
  end
  return true
end

--- Calls the function on the calling task's strand, or in place if it has none.
---@param fn function
---@param ... any
---@return any ...
function Strands.call(fn, ...)
  local task = current.find()
  if not (task and task.strand) or lent[running()] then
    return fn(...)
  elseif not task:can_wait() then
    errors.cannot_wait("host.call")
  end
  return errors.rethrow(yield(CALL, fn, ...))
end

return Strands
