--- Runs a worker on a libuv loop: luv, Luvit or Neovim.
local host = require("synapsys.host")
local uv = require("luv")

local adapter = {}

local LONGEST_TIMER_MS = 86400000

local vim = rawget(_G, "vim")

--- The editor shows every message, so a healthy worker's lines are left out.
---@type synapsys.Sink
local function notify(level, message)
  if level == "warn" or level == "error" then
    vim.schedule(function()
      vim.notify(message, vim.log.levels[level:upper()])
    end)
  end
end

local function hear_notify(message, level)
  return tostring(message), type(level) == "number" and level >= vim.log.levels.WARN
end

--- Starts the worker. It then keeps the loop alive until `worker:shutdown()`.
---@param worker synapsys.Worker
---@return true? ok
---@return string? problem
function adapter.attach(worker)
  local link, poll, timer, idle, on_due

  local function step()
    link:step()
    if poll:is_closing() then
      return
    elseif not poll:is_active() then
      poll:start("r", on_due)
    end
    local timeout = worker:timeout()
    idle:stop()
    timer:stop()
    if timeout == 0 then
      idle:start(on_due) -- a timer of no length would run again before any I/O
    elseif timeout then
      uv.update_time()
      timer:start(math.min(math.ceil(timeout * 1000), LONGEST_TIMER_MS), 0, on_due)
    end
  end

  --- Neovim refuses its API to a loop's callback. It also turns the loop inside a body that calls
  --- `vim.wait`, so nothing may ask for another step until this one is over.
  local function schedule_step()
    poll:stop()
    timer:stop()
    idle:stop()
    vim.schedule(step)
  end
  on_due = vim and schedule_step or step

  return host.attach(worker, {
    log = vim and notify,
    taps = vim and { { vim, "notify", hear_notify } },
    started = function(started)
      link, poll, timer, idle = started, uv.new_poll(worker:pollfd()), uv.new_timer(), uv.new_idle()
      poll:start("r", on_due)
      if vim then
        vim.api.nvim_create_autocmd("VimLeavePre", {
          callback = function()
            worker:shutdown()
          end,
        })
      end
    end,
    closing = function()
      for _, handle in ipairs({ poll, timer, idle }) do
        if not handle:is_closing() then
          handle:close()
        end
      end
    end,
  })
end

return adapter
