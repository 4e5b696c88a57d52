--- An adapter's handle on the worker that it has taken.
local RoundRobin = require("synapsys.host.round_robin")
local Strands = require("synapsys.host.strands")
local capture = require("synapsys.runtime.capture")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")

---@class synapsys.host.Link
---@field settings table<string, any> the worker's, without the secret ones
---@field private worker synapsys.Worker
---@field private service synapsys.Service
---@field private hooks synapsys.host.Hooks
---@field private strands? synapsys.Strands
local Link = {}
Link.__index = Link

local EVENTS_PER_TURN = 64

---@param worker synapsys.Worker
---@param service synapsys.Service
---@param hooks synapsys.host.Hooks
---@return synapsys.host.Link
function Link.new(worker, service, hooks)
  local link = setmetatable({
    worker = worker,
    service = service,
    hooks = hooks,
    settings = service.settings,
    strands = hooks.spawn and Strands.new(hooks),
  }, Link)
  service.log:use_host(hooks.log)
  local sites = service:sites(hooks.io)
  for _, tap in ipairs(hooks.taps or {}) do
    local wanted = service.settings.capture_console or tap.always
    sites[#sites + 1] = wanted and capture.listening_site(tap[1], tap[2], tap[3]) or nil
  end
  capture.hold(link, sites)
  return link
end

--- Starts the heartbeat.
---@param held? table<string, string|true> by name, the ids of runs that are still ending elsewhere
---@return true? ok
---@return string? problem
function Link:start(held)
  local service, hooks = self.service, self.hooks
  local stepper = not self.strands and RoundRobin.new()
  local started, problem = service:start({
    scheduler = stepper or self.strands --[[@as synapsys.Scheduler]],
    held = held,
    io = hooks.io,
    on_last_beat = hooks.last_beat,
    on_closing = function()
      capture.release(self)
      if hooks.closing then
        hooks.closing()
      end
    end,
  })
  service.stepper = started and stepper or false
  return started, problem
end

--- Lets a process that was held at the start run again.
---@param name string
---@param failed? boolean how its run elsewhere ended
function Link:release(name, failed)
  local index = self.service.indexes[name]
  if index then
    self.service.engine:release(index, failed)
  end
end

--- Puts back the host's functions, and gives back the worker if it has not started.
function Link:detach()
  capture.release(self)
  self.service.claimed = self.service.supervisor ~= false
end

--- Handles the worker's events until it has shut down. Call it on a thread of the host.
function Link:serve()
  local supervisor = self.service.supervisor --[[@as synapsys.Supervisor]]
  local pacer, sleeper, handled = self.strands.pacer, {}, 0
  while not supervisor.closed do
    handled = handled + 1
    if handled % EVENTS_PER_TURN == 0 then
      pacer:rest(sleeper, 0)
      pacer:await_turn(sleeper) -- or a burst of starts would outrun the runs that are under way
    elseif not supervisor:dispatch() then
      self.hooks.watch(supervisor.engine:pollfd())
    end
  end
end

--- `worker:step`, for a callback that must not raise.
---@param budget? number
function Link:step(budget)
  local ok, raised = pcall(self.worker.step, self.worker, budget)
  if not ok then
    self:log("error", "step failed: " .. errors.describe(raised))
  end
end

--- Whether the worker has been shut down.
---@return boolean
function Link:is_over()
  local supervisor = self.service.supervisor
  return self.service.retired or supervisor and supervisor.closed
end

--- Writes one of the SDK's own lines.
---@param level synapsys.Level
---@param message string
function Link:log(level, message)
  self.service.log:write(level, message)
end

--- Calls the function from `serve` or `step` after that long, or when the worker shuts down.
---@param seconds number
---@param fn fun()
---@return fun() cancel
function Link:after(seconds, fn)
  local pending = self.service.supervisor.pending
  local wait = pending:after(seconds, fn)
  return function()
    pending:cancel(wait)
  end
end

--- For a host that cannot watch a descriptor: `connect` gets the path of a Unix socket in the
--- folder, and that connection then gets a byte whenever there are events.
---@param folder string
---@param connect fun(path: string)
---@return true? ok
---@return string? problem
function Link:relay(folder, connect)
  return native.relay(self.service.engine, folder, connect)
end

--- Fails every run, for when the host will never resume a thread again. A shutdown then blocks.
---@param reason string
function Link:abandon(reason)
  self.strands.abandoned = true
  for _, run in pairs(self.service.supervisor.runs) do
    run:finish_at_once(reason)
  end
end

return Link
