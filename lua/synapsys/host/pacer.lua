--- Lets the host's threads sleep and wake, and shares out their time. Together they get one slice
--- for each turn of the host's loop, in the order of asking. Otherwise many busy tasks, or a few
--- that only wake each other, would starve the host.

--- One of the host's threads.
---@class synapsys.Sleeper
---@field signal? any
---@field asleep? boolean
---@field in_line? boolean

---@class synapsys.Pacer
---@field worked number seconds of tasks' work since the host's loop last had a turn
---@field private hooks synapsys.host.Hooks
---@field private line table<integer, synapsys.Sleeper> those that wait to work after that turn
---@field private first integer
---@field private last integer
---@field private front synapsys.Sleeper|false the one that is letting the loop turn
local Pacer = { SLICE = 0.002 }
Pacer.__index = Pacer

local LONGEST_WAIT = 86400
local LONGEST_IN_LINE = 10 -- in case the host has ended the thread at the front

---@param hooks synapsys.host.Hooks
---@return synapsys.Pacer
function Pacer.new(hooks)
  local pacer = { hooks = hooks, worked = 0, line = {}, first = 1, last = 0, front = false }
  return setmetatable(pacer, Pacer)
end

--- May end early.
---@param sleeper synapsys.Sleeper the running thread
---@param seconds number
function Pacer:rest(sleeper, seconds)
  sleeper.signal = sleeper.signal or self.hooks.signal()
  sleeper.asleep = seconds > 0
  self.hooks.wait(sleeper.signal, math.min(seconds, LONGEST_WAIT))
  sleeper.asleep = false
end

---@param sleeper synapsys.Sleeper
function Pacer:rouse(sleeper)
  if sleeper.asleep then
    sleeper.asleep = false
    self.hooks.wake(sleeper.signal)
  end
end

---@return boolean
function Pacer:is_spent()
  return self.worked >= Pacer.SLICE
end

--- Waits behind those that asked earlier, and then for the loop to turn if the slice is spent.
---@param sleeper synapsys.Sleeper the running thread
function Pacer:await_turn(sleeper)
  if self.front then
    self.last, sleeper.in_line = self.last + 1, true
    self.line[self.last] = sleeper
    self:rest(sleeper, LONGEST_IN_LINE)
  end
  self.front, sleeper.in_line = sleeper, false
  if self:is_spent() then
    self:rest(sleeper, 0)
    self.worked = 0
  end
  self.front = false
  while not self.front and self.first <= self.last do
    local following = self.line[self.first]
    self.line[self.first], self.first = nil, self.first + 1
    if following.in_line then
      self.front = following
      self:rouse(following)
    end
  end
end

return Pacer
