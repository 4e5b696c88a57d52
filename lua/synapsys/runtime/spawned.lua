--- What `ctx:spawn` returns.
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")

local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

---@class synapsys.Spawned
---@field package _task synapsys.Task
local Spawned = {}
Spawned.__index = Spawned

---@param task synapsys.Task
---@return synapsys.Spawned
function Spawned._new(task)
  return setmetatable({ _task = task }, Spawned)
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

---@param task synapsys.Task
---@param waiter synapsys.Task
local function await_end(task, waiter)
  if not waiter:can_wait() then
    errors.cannot_wait("task:wait")
  end
  local waiters = task.waiters or {}
  task.waiters, waiters[#waiters + 1] = waiters, waiter
  local ended = waiter:pass(math.huge, task)
  for index = #waiters, 1, -1 do
    if waiters[index] == waiter then
      table.remove(waiters, index)
      break
    end
  end
  if not ended then
    waiter:raise_cancellation()
  end
end

--- Waits for the task to end, and returns its results. If it was cancelled, `nil, "cancelled"`.
---@return any ...
function Spawned:wait()
  local task = task_of(self, "wait")
  local waiter = waiter_for(task)
  if not task.over then
    await_end(task, waiter)
  end
  if not task.completed and waiter:cancellation() then
    waiter:raise_cancellation()
  end
  task.heard = true
  local results = task.results --[[@as synapsys.Call]]
  return unpack(results, 1, results.n)
end

--- Cancels the task, and returns at once. Does nothing if it has ended.
function Spawned:cancel()
  local task = task_of(self, "cancel")
  if not task.over then
    task.root:cancel("cancel")
  end
end

return Spawned
