--- Waits for a condition in the politest way that the calling code allows.
local ambient = require("synapsys.base.ambient")
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")

local patience = {}

local FIRST_PAUSE, LONGEST_PAUSE = 0.0001, 0.01

--- Returns the condition's first truthy result, or nil after the timeout. Inside a body this is a
--- cancellation point and siblings run; elsewhere it blocks, unless the host has a better way.
---@generic T
---@param condition fun(): T
---@param seconds number
---@return T?
function patience.till(condition, seconds)
  local task = current.find()
  task = task and task:can_wait() and task
  local now = task and task.run.scheduler.now or native.now
  local deadline, delay = now() + seconds, FIRST_PAUSE
  while true do
    local result = condition()
    local remaining = deadline - now()
    if result or remaining <= 0 then
      return result or nil
    elseif not task then
      ambient.pause(math.min(delay, remaining))
    elseif not task:pass(math.min(delay, remaining)) then
      task:raise_cancellation()
    end
    delay = math.min(delay * 1.5, LONGEST_PAUSE)
  end
end

return patience
