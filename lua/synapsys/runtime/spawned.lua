--- What `ctx:spawn` returns.
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")

local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

--- The tasks that wait. A place that one has left holds the next such place, or false.
---@alias synapsys.Waiters { [integer]: synapsys.Task|integer|false, vacant: integer|false|nil }

---@class synapsys.Spawned
---@field _task synapsys.Task
---@field _origin string where it was spawned
---@field _generation integer how many spawns it is from the body
---@field _results synapsys.Call|false what `wait` gives, once it has ended
---@field _completed boolean those are its function's
---@field _waiters synapsys.Waiters|false
---@field over boolean
---@field _heard boolean it has been waited for
local Spawned = {}
Spawned.__index = Spawned

-- A task that spawns its successor never ends, and a cancellation has to pass through them all.
local MOST_GENERATIONS = 1000

---@param task synapsys.Task
---@param origin string
---@param spawner synapsys.Spawned|false unless that is the body
---@return synapsys.Spawned
function Spawned._new(task, origin, spawner)
  local generation = spawner and spawner._generation + 1 or 1
  if generation > MOST_GENERATIONS then
    errors.misuse("tasks cannot be nested more than %d deep; use a loop", MOST_GENERATIONS)
  end
  return setmetatable({
    _task = task,
    _origin = origin,
    _generation = generation,
    _results = false,
    _completed = false,
    _waiters = false,
    _heard = false,
    over = false,
  }, Spawned)
end

---@param spawned any
---@param method string
---@return synapsys.Task
local function task_of(spawned, method)
  if getmetatable(spawned) ~= Spawned then
    errors.misuse("write task:%s(), with a colon", method)
  end
  return spawned._task
end

---@param task synapsys.Task
---@return synapsys.Task
local function waiter_for(task)
  local waiter = current.find()
  if not waiter or waiter.run ~= task.run then
    local name = task.run.process.name
    errors.misuse("task:wait was called outside the run of '%s' that spawned the task", name)
  end
  ---@cast waiter synapsys.Task
  local scope = waiter.root ---@type synapsys.Scope|false
  while scope do
    if scope == task.root then
      errors.misuse("task:wait would wait for ever: it was called from inside that very task")
    end
    scope = scope.parent
  end
  return waiter
end

---@param spawned synapsys.Spawned
---@param waiter synapsys.Task
local function await_end(spawned, waiter)
  if not waiter:can_wait() then
    errors.cannot_wait("task:wait")
  end
  local waiters, place = spawned._waiters or { waiter }, 1
  if spawned._waiters then
    place = waiters.vacant or #waiters + 1
    waiters.vacant = waiters[place] --[[@as any]]
    waiters[place] = waiter
  end
  spawned._waiters = waiters
  if waiter:pass(math.huge, spawned) then
    return
  end
  waiters[place], waiters.vacant = waiters.vacant or false, place
  waiter:raise_cancellation()
end

--- Waits for the task to end, and returns its results. If it was cancelled, `nil, "cancelled"`.
---@return any ...
function Spawned:wait()
  local waiter = waiter_for(task_of(self, "wait"))
  if not self.over then
    await_end(self, waiter)
  end
  if not self._completed and waiter:cancellation() then
    waiter:raise_cancellation()
  end
  local results = self._results --[[@as synapsys.Call]]
  self._heard = true
  return unpack(results, 1, results.n)
end

--- Cancels the task, and returns at once. Does nothing if it has ended.
function Spawned:cancel()
  local task = task_of(self, "cancel")
  if not self.over then
    task.root:cancel("cancel")
  end
end

return Spawned
