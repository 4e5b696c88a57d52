--- The worker: registers processes, and runs them as Core commands.
local Context = require("synapsys.context")
local RoundRobin = require("synapsys.host.round_robin")
local Service = require("synapsys.runtime.service")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local process = require("synapsys.options.process")
local read_status = require("synapsys.runtime.status")
local shell = require("synapsys.child.shell")

local is_quiet = native.is_quiet

---@class synapsys.Worker
---@field _service synapsys.Service
---@field _was_late? boolean so that a host that is always late is warned once
local Worker = {}
Worker.__index = Worker

local DEFAULT_BUDGET = 0.002
local LATE_INTERVALS = 3

---@param options? synapsys.Options
---@return synapsys.Worker
function Worker._new(options)
  local service = Service.new(options, Context._new, { shell.site })
  local worker = setmetatable({ _service = service }, Worker)
  local known_budget
  -- Hosts call `step` every frame, so each worker has a short way for when there is nothing to do.
  rawset(worker, "step", function(self, budget)
    local stepper = self == worker and budget == known_budget and service.stepper
    if stepper and is_quiet(service.engine, stepper.wake_at) then
      return true
    end
    local live, problem = Worker.step(self, budget)
    known_budget = budget
    return live, problem
  end)
  return worker
end

--- Registers a process that runs until it is stopped. Each start calls the body once.
---@param name string
---@param body synapsys.Body
---@param options? synapsys.ProcessOptions
---@return synapsys.Worker self
function Worker:endless(name, body, options)
  Service.of(self, "worker:endless"):register(process.read("endless", name, body, options))
  return self
end

--- Registers a process that does one piece of work and returns.
---@param name string
---@param body synapsys.Body
---@param options? synapsys.ProcessOptions
---@return synapsys.Worker self
function Worker:progressive(name, body, options)
  Service.of(self, "worker:progressive"):register(process.read("progressive", name, body, options))
  return self
end

---@param service synapsys.Service
---@param method string
---@param signals boolean
---@return true? ok
---@return string? problem
local function start(service, method, signals)
  if not service:claim(method) then
    return true
  end
  local stepper = RoundRobin.new()
  local started, problem = service:start({ scheduler = stepper, signals = signals })
  service.claimed, service.stepper = started or false, started and stepper or false
  return started, problem
end

--- Starts the heartbeat and returns at once, except for the checks under `fail_fast`.
--- Bodies run only inside `step`.
---@return true? ok
---@return string? problem
function Worker:start()
  return start(Service.of(self, "worker:start"), "worker:start", false)
end

--- Starts, runs until SIGINT, SIGTERM or `shutdown`, and returns as `shutdown` does.
---@return true? ok
---@return string? problem
---@return string[]? names
function Worker:run()
  local service = Service.of(self, "worker:run")
  local started, problem = start(service, "worker:run", true)
  local supervisor = service.supervisor
  if not started then
    return nil, problem
  elseif not supervisor then
    service.log:write("info", "the worker is disabled, so there is nothing to run")
    return true
  end
  local ok, raised = pcall(supervisor.drive_to_close, supervisor)
  if not ok then
    supervisor.engine:close() -- the host gets its signals back whatever happens
    supervisor:close()
    error(raised, 0)
  end
  return self:shutdown()
end

--- Runs what is ready, round robin, for about `budget` (2 ms). Never waits.
---@param budget? synapsys.Duration
---@return boolean? live false once the worker has shut down
---@return string? problem
function Worker:step(budget)
  local service = Service.of(self, "worker:step")
  local seconds = budget == nil and DEFAULT_BUDGET or duration.check(budget, "step's budget")
  local supervisor, stepper = service.supervisor, service.stepper
  if not supervisor then
    if not service.claimed and not service.retired then
      errors.misuse("worker:step was called before worker:start")
    end
    return not service.retired
  elseif not stepper then
    return errors.misuse("worker:step was called on a worker that its host drives")
  elseif stepper.running then
    errors.misuse("worker:step was called from inside a step")
  elseif service.engine:problem() then
    return nil, "[Synapsys] " .. service.engine:problem()
  end
  local late = stepper.now() - stepper.wake_at
  local is_late = late > LATE_INTERVALS * service.settings.heartbeat_interval
  if is_late and not self._was_late and not supervisor.closed then
    local warning = "bodies ran %.0f s late, as the worker was not stepped"
    service.log:write("warn", warning:format(late))
  end
  self._was_late = is_late
  stepper:step(supervisor, seconds)
  return not supervisor.closed
end

--- A descriptor that is readable when `step` has work. Nil unless the worker is running.
---@return integer?
function Worker:pollfd()
  local engine = Service.of(self, "worker:pollfd").engine
  return engine and engine:pollfd() or nil
end

--- What to wait for on `pollfd`.
---@return "r"
function Worker:events()
  return "r"
end

--- The seconds after which `step` has work even if `pollfd` stays quiet, or nil for never.
---@return number?
function Worker:timeout()
  local stepper = Service.of(self, "worker:timeout").stepper
  if stepper and stepper.wake_at < math.huge then
    return math.max(stepper.wake_at - stepper.now(), 0)
  end
  return nil
end

--- Stops every run, sends the final beat and releases everything, all within the timeout. Never
--- raises, and is safe to repeat. From a body it only asks, and returns at once.
---@param timeout? synapsys.Duration default: the setting `shutdown_timeout`
---@return true? ok
---@return string? problem
---@return string[]? names the processes that are still running
function Worker:shutdown(timeout)
  local returned, ok, problem, names = pcall(function()
    return Service.of(self, "worker:shutdown"):shut_down(timeout)
  end)
  if not returned then
    return nil, "[Synapsys] the shutdown failed: " .. errors.describe(ok)
  elseif ok then
    return true
  end
  return nil, problem, names
end

function Worker:__close()
  self:shutdown()
end

--- A snapshot of the connection, the processes and the log queue.
---@return synapsys.Status? status
---@return string? problem
function Worker:status()
  return read_status(Service.of(self, "worker:status"))
end

return Worker
