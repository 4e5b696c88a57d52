--- Parked tasks as a heap, the earliest deadline first. Each task knows its place as `rank`.
local floor = math.floor

---@class synapsys.Deadlines
---@field count integer
---@field [integer] synapsys.Task
local Deadlines = {}
Deadlines.__index = Deadlines

---@return synapsys.Deadlines
function Deadlines.new()
  return setmetatable({ count = 0 }, Deadlines)
end

---@param heap synapsys.Deadlines
---@param task synapsys.Task
---@param rank integer the free place to start from
local function settle(heap, task, rank)
  local deadline, count = task.deadline, heap.count
  while rank > 1 do
    local above = floor(rank / 2)
    local parent = heap[above]
    if parent.deadline <= deadline then
      break
    end
    heap[rank], parent.rank, rank = parent, rank, above
  end
  while 2 * rank <= count do
    local below = 2 * rank
    local child, sibling = heap[below], heap[below + 1]
    if sibling and sibling.deadline < child.deadline then
      child, below = sibling, below + 1
    end
    if child.deadline >= deadline then
      break
    end
    heap[rank], child.rank, rank = child, rank, below
  end
  heap[rank], task.rank = task, rank
end

---@param task synapsys.Task
function Deadlines:add(task)
  self[self.count + 1] = task -- first, since it may run out of memory
  self.count = self.count + 1
  settle(self, task, self.count)
end

---@param task synapsys.Task
function Deadlines:remove(task)
  local rank, last = task.rank, self[self.count]
  self[self.count], self.count, task.rank = nil, self.count - 1, false
  if last ~= task then
    settle(self, last, rank --[[@as integer]])
  end
end

---@return number
function Deadlines:earliest()
  local first = self[1]
  return first and first.deadline or math.huge
end

return Deadlines
