--- Wakes this process's waiters when another process stores an outcome.
--- One subscription serves them all, and lasts only while there are any.
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")
local semaphore = require("ngx.semaphore")
local wait = require("synapsys.runtime.patience")

-- Redis keeps no notification for a connection that died silently, so waiters also look again.
local RECHECK_SECONDS = 10
local RECONNECT_SECONDS = 0.25
local IDLE_CHECK_SECONDS = 0.25
local SILENCE_MS = 60 * 60 * 1000

-- A busy nginx may drop a timer without a word, so the listener counts as running only so long.
local LEASE_SECONDS = 5

---@class synapsys.cheetah.RedisListener
---@field private server synapsys.cheetah.RedisServer
---@field private channel string
---@field private waiters synapsys.cheetah.Waiters
---@field private running_until number
local Listener = {}
Listener.__index = Listener

---@param server synapsys.cheetah.RedisServer
---@param channel string
---@param waiters synapsys.cheetah.Waiters
---@return synapsys.cheetah.RedisListener
function Listener.new(server, channel, waiters)
  local self = { server = server, channel = channel, waiters = waiters, running_until = 0 }
  return setmetatable(self, Listener)
end

---@private
function Listener:relay()
  while true do
    local connection = self.server:connect()
    local subscribed = connection and connection:subscribe(self.channel)
    if connection then
      self.waiters:wake_all() -- an outcome may have come while nobody listened
    end
    if subscribed then
      connection:set_timeout(SILENCE_MS)
      local notice = connection:read_reply()
      while notice do
        self.waiters:wake(notice[3])
        notice = connection:read_reply()
      end
    end
    if connection then
      connection:close()
    end
    ngx.sleep(RECONNECT_SECONDS)
  end
end

---@private
function Listener:relay_while_needed()
  local relay = assert(ngx.thread.spawn(self.relay, self))
  repeat
    self.running_until = native.now() + LEASE_SECONDS
    ngx.sleep(IDLE_CHECK_SECONDS)
  until not self.waiters:any_in_time()
  self.running_until = 0
  ngx.thread.kill(relay) -- nginx closes its connection as the timer ends
end

---@private
function Listener:start()
  if native.now() > self.running_until then
    self.running_until = native.now() + LEASE_SECONDS
    ngx.timer.at(0, function()
      self:relay_while_needed()
    end)
  end
end

-- A body's wait must end when its run is stopped, which a semaphore would not notice.
local function sleep_on(signal, seconds)
  if current.find() then
    wait.till(function()
      return signal:count() > 0
    end, seconds)
    seconds = 0
  end
  signal:wait(seconds)
end

--- Tries the condition now and after each wake, until it holds or the waiter's time is up.
---@param waiter synapsys.cheetah.Waiter
---@param condition fun(): any
function Listener:watch(waiter, condition)
  local signal = assert(semaphore.new())
  function waiter.wake()
    if signal:count() < 1 then
      signal:post()
    end
  end
  while not condition() do
    local left = waiter.deadline - native.now()
    if left <= 0 then
      return
    end
    self:start()
    sleep_on(signal, math.min(left + 0.001, RECHECK_SECONDS))
  end
end

return Listener
