--- Runs a worker on a libuv loop: luv, Luvit or Neovim.
local errors = require("synapsys.base.errors")
local host = require("synapsys.host")
local uv = require("luv")

local adapter = {}

local LONGEST_TIMER_MS = 86400000

--- Starts the worker. It then keeps the loop alive until `worker:shutdown()`.
---@param worker synapsys.Worker
---@return true? ok
---@return string? problem
function adapter.attach(worker)
  local poll, timer, idle
  local function closing()
    for _, handle in ipairs({ poll, timer, idle }) do
      if not handle:is_closing() then
        handle:close()
      end
    end
  end
  local started, link = host.attach(worker, { closing = closing })
  if type(link) ~= "table" then
    return started, link
  end
  poll, timer, idle = uv.new_poll(worker:pollfd()), uv.new_timer(), uv.new_idle()

  local function step()
    -- luv ends the program if a callback raises.
    local ok, live = pcall(worker.step, worker)
    if not ok then
      link:log("error", "step failed: " .. errors.describe(live))
    end
    if poll:is_closing() then
      return
    end
    local timeout = worker:timeout()
    idle:stop()
    timer:stop()
    if timeout == 0 then
      idle:start(step) -- a timer of no length would run again before any I/O
    elseif timeout then
      uv.update_time()
      timer:start(math.min(math.ceil(timeout * 1000), LONGEST_TIMER_MS), 0, step)
    end
  end

  poll:start("r", step)
  return true
end

return adapter
