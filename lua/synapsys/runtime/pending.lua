--- What the I/O thread is waiting for on Lua's behalf.
local entries = require("synapsys.base.entries")
local native = require("synapsys.native")

---@class synapsys.Wait
---@field id? integer
---@field handle? any
---@field over? boolean
---@field on_over? fun()
---@field result? any
---@field problem? string

---@class synapsys.Pending
---@field private engine any
---@field private pending table<integer, synapsys.Wait>
---@field private last_id integer
---@field closed boolean
local Pending = {}
Pending.__index = Pending

local SHUT_DOWN = "the worker has shut down"
local LARGEST_ID = 2147483647

---@param engine any
---@return synapsys.Pending
function Pending.new(engine)
  return setmetatable({ engine = engine, pending = {}, last_id = 0, closed = false }, Pending)
end

--- Begins a wait of any kind.
---@param submit function native: takes the engine, an id and the further arguments
---@return synapsys.Wait
function Pending:add(submit, ...)
  if self.closed then
    return { over = true, problem = SHUT_DOWN }
  end
  local id = self.last_id
  repeat
    id = id % LARGEST_ID + 1
  until not self.pending[id]
  self.last_id = id
  local handle, problem = submit(self.engine, id, ...)
  if not handle then
    return { over = true, problem = problem }
  end
  -- With room for `result` and `on_over`, since growing a table costs more than making it.
  local wait = { id = id, handle = handle, over = false, result = nil, on_over = nil }
  self.pending[id] = wait
  return wait
end

---@param descriptor integer
---@param mode "r"|"w"
---@return synapsys.Wait
function Pending:watch(descriptor, mode)
  return self:add(native.watch, descriptor, mode)
end

---@param spec table from request.prepare
---@return synapsys.Wait
function Pending:request(spec)
  return self:add(native.request, spec)
end

--- A timer that works alike in every host.
---@param seconds number
---@param callback fun()
---@return synapsys.Wait
function Pending:after(seconds, callback)
  local wait = self:add(native.delay, native.now() + seconds)
  wait.on_over = callback
  return wait
end

---@param wait synapsys.Wait
function Pending:cancel(wait)
  if wait.handle then
    self.pending[wait.id] = nil
    wait.handle:close()
    wait.handle = nil
  end
end

---@private
---@param wait synapsys.Wait
function Pending:conclude(wait)
  self:cancel(wait)
  wait.over = true
  if wait.on_over then
    wait.on_over()
  end
end

---@param id integer
function Pending:on_over(id)
  local wait = self.pending[id]
  if wait then
    -- A large response may not fit in Lua's memory, and its wait must still end.
    local read, result, problem = pcall(wait.handle.result, wait.handle)
    if not read then
      result, problem = nil, result
    end
    wait.result, wait.problem = result, problem
    self:conclude(wait)
  end
end

--- Fails every wait, now and later, since the thread is about to end.
function Pending:close()
  self.closed = true
  for _, wait in entries(self.pending) do
    wait.problem = SHUT_DOWN
    self:conclude(wait)
  end
end

return Pending
