--- Runs each task on a thread of the host's own scheduler, so that bodies can use its sockets.
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")

local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

---@class synapsys.ThreadHost: synapsys.Host
---@field new_signal fun(): any
---@field await fun(signal: any, seconds: number?) may return early
---@field post fun(signal: any)
---@field give_way fun() lets the host's event loop run
---@field forward? fun(...: any): table? answers a yield that is meant for the host
---@field hides_waits? boolean the host suspends a body without the task yielding

local threads = {}

local SLICE = 0.002
local LONGEST_AWAIT = 86400
local NOTHING = { n = 0 }

---@param host synapsys.ThreadHost
---@param task synapsys.Task
---@param answer? table nil to reject the task's foreign yield
---@return synapsys.TaskState
local function advance(host, task, answer)
  local outer_task = current.task
  local state
  current.task = not host.hides_waits and task
  if answer then
    state = task:advance(task.handle:stop_reason(), unpack(answer, 1, answer.n))
  else
    state = task:reject_yield()
  end
  current.task = not host.hides_waits and outer_task
  return state
end

---@param host synapsys.ThreadHost
---@param task synapsys.Task
local function park(host, task)
  local seconds = task.deadline - native.now()
  task.parked = seconds > 0
  if not task.parked then
    return host.give_way()
  end
  task.signal = task.signal or host.new_signal()
  host.await(task.signal, math.min(seconds, LONGEST_AWAIT))
  task.parked = false
end

--- The whole life of a task. Call it on a thread of the host.
---@param host synapsys.ThreadHost
---@param task synapsys.Task
function threads.run(host, task)
  local engine, handle = task.run.supervisor.engine, task.handle
  local answer = NOTHING ---@type table?
  while true do
    handle:enter(SLICE, math.huge)
    if host.hides_waits then
      engine:leave() -- or a body that waits on a socket would be blamed for holding the VM
    end
    local state = advance(host, task, answer)
    while state == "ready" and not handle:slice_is_spent() do
      state = advance(host, task, NOTHING)
    end
    engine:leave()
    answer = NOTHING
    if state == "done" then
      return
    elseif state == "ready" then
      host.give_way()
    elseif state == "foreign" then
      answer = host.forward and host.forward(unpack(task.yielded, 1, task.yielded.n))
    else
      park(host, task)
    end
  end
end

---@param host synapsys.ThreadHost
---@param task synapsys.Task
function threads.wake(host, task)
  if task.parked then
    task.parked = false
    host.post(task.signal)
  end
end

return threads
