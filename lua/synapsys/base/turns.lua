--- Lets a request stand back until the others that have arrived with it have had their turn, so
--- that they can share something costly, such as a write to the disk. It never waits for more.
local ambient = require("synapsys.base.ambient")
local native = require("synapsys.native")
local debug = require("synapsys.base.stdlib").debug

local turns = {}

local STANDING_BACK = {}

---@type thread?
local taking_turn

--- Returns at once outside a server, and wherever Lua cannot yield.
function turns.stand_back()
  if taking_turn and taking_turn == coroutine.running() and native.can_yield() then
    coroutine.yield(STANDING_BACK)
  else
    ambient.stand_back()
  end
end

local function traced(thread, message)
  return debug and debug.traceback(thread, message) or message
end

local function conclude(outer, thread, resumed, first, ...)
  taking_turn = outer
  if not resumed then
    return false, traced(thread, tostring(first))
  elseif coroutine.status(thread) == "dead" then
    return true, first, ...
  elseif first ~= STANDING_BACK then
    return false, traced(thread, "attempt to yield from a handler")
  end
end

--- For a server: resumes a request's coroutine. Returns nothing if it stands back, and otherwise
--- true and its results, or false and a traceback.
---@param thread thread
---@return boolean? ok
---@return any ...
function turns.take(thread, ...)
  local outer = taking_turn
  taking_turn = thread
  return conclude(outer, thread, coroutine.resume(thread, ...))
end

return turns
