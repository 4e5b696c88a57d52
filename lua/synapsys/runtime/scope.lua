--- A run's tree of scopes, down which every kind of cancellation travels. It never waits.
local errors = require("synapsys.base.errors")

--- A scope's children are the root scopes of its tasks, and the scope that its own code is in.
---@class synapsys.Scope
---@field task synapsys.Task whose code it holds
---@field parent synapsys.Scope|false
---@field first synapsys.Scope|false its children, as a ring
---@field next synapsys.Scope|false
---@field previous synapsys.Scope|false
---@field cancellation synapsys.Cancellation|false the outermost that has reached it
---@field deadline number the earliest `limit` that can reach it
---@field shields integer while there are any, its own code sees neither of those
---@field sheltered? boolean it was opened under a shield that is still up
---@field shelters? boolean one of its children was
---@field limit number|false when it times out
---@field own? synapsys.Cancellation set if it was itself cancelled
---@field unspread? boolean memory ran out before that had reached all inside it
---@field cut_short? synapsys.Cancellation one that ended its code or one of its tasks
---@field closing? boolean its code has ended
---@field deferred? function[]
---@field unheard? synapsys.Spawned[] those that returned `nil, err`, and were not waited for
---@field failure? synapsys.Failure the first
---@field on_failure? fun(run: synapsys.Run, failure: synapsys.Failure) takes them all instead
local Scope = {}
Scope.__index = Scope

Scope.shields = 0 -- most scopes never have one, and eight fields fill the table

local NEVER = math.huge

---@param task synapsys.Task
---@param limit number|false
---@return synapsys.Scope
function Scope.new(task, limit)
  return setmetatable({
    task = task,
    parent = false,
    first = false,
    next = false,
    previous = false,
    cancellation = false,
    deadline = limit or NEVER,
    limit = limit,
  }, Scope)
end

--- Puts a new scope into the tree. From here on the parent cannot end without it.
---@param parent synapsys.Scope
function Scope:attach(parent)
  if parent.shields == 0 then
    self.cancellation = parent.cancellation
    self.deadline = parent.deadline < self.deadline and parent.deadline or self.deadline
  else
    self.sheltered, parent.shelters = true, true
  end
  local first = parent.first or self
  local last = first.previous or self
  self.parent, self.next, self.previous = parent, first, last
  last.next, first.previous, parent.first = self, self, first
end

--- Takes a scope that has no children out of the tree.
function Scope:remove()
  local parent, following, previous = self.parent, self.next, self.previous
  if parent and following and previous then
    previous.next, following.previous = following, previous
    if parent.first == self then
      parent.first = following ~= self and following
    end
  end
  self.next, self.previous = false, false
  if self.own then
    self.task.handle:count_cancelled(-1)
  end
end

---@param scope synapsys.Scope
---@param child synapsys.Scope
---@return synapsys.Scope|false
local function child_after(scope, child)
  return child.next ~= scope.first and child.next
end

---@param scope synapsys.Scope
---@param cancellation synapsys.Cancellation
local function spread(scope, cancellation)
  scope.cancellation = cancellation
  if scope.task.scope == scope and scope.shields == 0 then
    scope.task:wake()
  end
  local child = scope.first
  while child do
    if not child.sheltered then
      spread(child, cancellation)
    end
    child = child_after(scope, child)
  end
end

--- Cancels the scope and all inside it. Only the first cause counts, even a timeout that no
--- wait has yet come upon.
---@param reason synapsys.CancelReason
function Scope:cancel(reason)
  if not self.own then
    local is_late = self.limit and self.task.run.scheduler.now() >= self.limit
    self.unspread = not self.cancellation
    self.own = errors.cancellation(is_late and "timeout" or reason)
    self.task.handle:count_cancelled(1)
  end
  if self.unspread then
    spread(self, self.cancellation or self.own --[[@as synapsys.Cancellation]])
    self.unspread = false
  end
end

--- Cancels whichever of this scope and those around it have timed out. A timeout needs no timer:
--- each wait inside it ends by `deadline`, and then calls this.
---@param now number
function Scope:expire(now)
  local scope = now >= self.deadline and self
  while scope do
    if scope.limit and now >= scope.limit then
      scope:cancel("timeout")
    end
    scope = not scope.sheltered and scope.parent
  end
end

--- Whether it timed out before its work was done. Work that never noticed is whole, and stands.
---@return boolean
function Scope:timed_out()
  local own = self.own
  return own ~= nil and own.seen and own.reason == "timeout"
end

--- The sheltered children are the newest, so the search starts from the end and skips the rest.
---@param scope synapsys.Scope
---@return synapsys.Scope|false
local function first_sheltered(scope)
  local found, child = false, scope.first and scope.first.previous ---@type any, any
  while child and child.sheltered do
    found, child = child, child ~= scope.first and child.previous
  end
  return found
end

--- Lowers one shield. With the last, what was spawned under it becomes open to cancellation.
function Scope:unshield()
  self.shields = self.shields - 1
  local child = self.shields == 0 and self.shelters and first_sheltered(self)
  while child do
    child.sheltered = false
    if self.cancellation then
      spread(child, self.cancellation)
    end
    child = child_after(self, child)
    self.shelters = false
  end
end

--- Whether an error is the cancellation of this scope or of one around it.
---@param value any
---@return boolean
function Scope:is_cancelled_by(value)
  local scope = errors.is_cancellation(value) and self
  while scope and not rawequal(scope.own, value) do
    scope = scope.parent
  end
  return scope ~= false
end

return Scope
