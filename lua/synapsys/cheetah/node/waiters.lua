--- The callers of `node:wait` in this process, by principal and command.
local entries = require("synapsys.base.entries")
local native = require("synapsys.native")

---@class synapsys.cheetah.Waiter
---@field key string
---@field deadline number
---@field outcome? string set when this process ingests the terminal message
---@field wake? fun() set by a store whose waiters sleep until they are told

---@class synapsys.cheetah.Waiters
---@field private by_key table<string, table<synapsys.cheetah.Waiter, boolean>>
local Waiters = {}
Waiters.__index = Waiters

---@return synapsys.cheetah.Waiters
function Waiters.new()
  -- Only its own waiters keep a set alive, so a coroutine that is killed mid-wait leaks nothing.
  return setmetatable({ by_key = setmetatable({}, { __mode = "v" }) }, Waiters)
end

--- The length keeps ("a:b", "c") apart from ("a", "b:c").
---@param principal string
---@param name string
---@return string
function Waiters.key(principal, name)
  return #principal .. ":" .. principal .. ":" .. name
end

---@param key string
---@param seconds number
---@return synapsys.cheetah.Waiter
function Waiters:add(key, seconds)
  local peers = self.by_key[key] or setmetatable({}, { __mode = "k" })
  local waiter = { key = key, deadline = native.now() + seconds, peers = peers }
  peers[waiter] = true
  self.by_key[key] = peers
  return waiter
end

---@param waiter synapsys.cheetah.Waiter
function Waiters:remove(waiter)
  local peers = self.by_key[waiter.key]
  peers[waiter] = nil
  if not next(peers) then
    self.by_key[waiter.key] = nil
  end
end

--- Wakes a command's waiters: with its outcome, or without one to make them ask the store.
---@param key string
---@param outcome? string
---@return boolean any whether there was one
function Waiters:wake(key, outcome)
  local peers, any = self.by_key[key], false
  if peers then
    for waiter in entries(peers) do
      waiter.outcome = waiter.outcome or outcome
      any = true
      if waiter.wake then
        waiter.wake()
      end
    end
  end
  return any
end

function Waiters:wake_all()
  for key in entries(self.by_key) do
    self:wake(key)
  end
end

---@return boolean
function Waiters:any_in_time()
  local now = native.now()
  for _, peers in entries(self.by_key) do
    for waiter in entries(peers) do
      if waiter.deadline > now then
        return true
      end
    end
  end
  return false
end

return Waiters
