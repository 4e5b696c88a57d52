--- The worker: registers processes, and runs them as Core commands.
local Log = require("synapsys.runtime.log")
local Scheduler = require("synapsys.host.round_robin")
local Supervisor = require("synapsys.runtime.supervisor")
local capture = require("synapsys.runtime.capture")
local current = require("synapsys.runtime.current")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local probe = require("synapsys.runtime.probe")
local read_status = require("synapsys.runtime.status")
local schema = require("synapsys.options.schema")
local settings = require("synapsys.options.settings")
local types = require("synapsys.options.types")

local is_quiet = native.is_quiet

---@alias synapsys.Body fun(ctx: synapsys.Context): any, any

---@class synapsys.ProcessOptions
---@field on_stop? fun(ctx: synapsys.Context) runs once after a requested stop or shutdown

---@class synapsys.Worker
---@field _settings fun(): table<string, any> a function, so that dumping a worker shows no token
---@field _log synapsys.Log
---@field _processes synapsys.Process[]
---@field _names table<string, true>
---@field _claimed boolean it has been started or attached, perhaps with the start still to come
---@field _retired boolean it was shut down while it had no supervisor
---@field _supervisor? synapsys.Supervisor
---@field _scheduler? synapsys.Scheduler set if `step` drives it
---@field _engine any
---@field _was_late? boolean so that a host that is always late is warned once
---@field _budget_given any the last one, which is known to be valid
local Worker = {}
Worker.__index = Worker

-- Core fails a beat that names more than 32,765.
local MOST_PROCESSES = 32000
local DEFAULT_BUDGET = 0.002
local LATE_INTERVALS = 3

---@type synapsys.Field[]
local PROCESS_FIELDS = { { "on_stop", types.callback } }

---@param options? synapsys.Options
---@return synapsys.Worker
function Worker.new(options)
  local values = settings.resolve(options)
  return setmetatable({
    _settings = function()
      return values
    end,
    _log = Log.new(values.log_level, values.logger, values.core_token),
    _processes = {},
    _names = {},
    _claimed = false,
    _retired = false,
    step = Worker.step, -- called every frame, so it skips the metatable
  }, Worker)
end

---@param worker any
---@param method string
function Worker._check(worker, method)
  if getmetatable(worker) ~= Worker then
    errors.misuse("%s needs a worker from synapsys.new; call methods with a colon", method)
  end
end

---@param self synapsys.Worker
---@param kind "endless"|"progressive"
---@return synapsys.Worker
local function register(self, kind, name, body, options)
  local method = "worker:" .. kind
  Worker._check(self, method)
  name = schema.check(types.name, name, method .. "'s first argument")
  if self._claimed or self._retired then
    errors.misuse("'%s' comes too late: register processes before the worker starts", name)
  elseif self._names[name] then
    errors.misuse("a process named '%s' is already registered", name)
  elseif #self._processes == MOST_PROCESSES then
    errors.misuse("a worker can have at most %d processes", MOST_PROCESSES)
  end
  self._processes[#self._processes + 1] = {
    name = name,
    type = kind,
    body = schema.check(types.callback, body, "the body of '" .. name .. "'"),
    index = #self._processes + 1,
    on_stop = options and schema.read(PROCESS_FIELDS, options, method).on_stop or nil,
  }
  self._names[name] = true
  return self
end

--- Registers a process that runs until it is stopped. Each start calls the body once.
---@param name string
---@param body synapsys.Body
---@param options? synapsys.ProcessOptions
---@return synapsys.Worker self
function Worker:endless(name, body, options)
  return register(self, "endless", name, body, options)
end

--- Registers a process that does one piece of work and returns.
---@param name string
---@param body synapsys.Body
---@param options? synapsys.ProcessOptions
---@return synapsys.Worker self
function Worker:progressive(name, body, options)
  return register(self, "progressive", name, body, options)
end

--- For hosts: takes the worker, which can be done once. False if it is disabled.
---@param method string
---@return boolean
function Worker:_claim(method)
  Worker._check(self, method)
  if self._claimed or self._retired then
    errors.misuse("%s: this worker has already been started or shut down; make a new one", method)
  elseif ngx and ngx.get_phase() == "init" then
    errors.misuse(
      "%s was called in init_by_lua, whose threads do not survive nginx's fork; call "
        .. 'require("synapsys.host.openresty").attach(worker) in init_worker_by_lua instead',
      method
    )
  end
  self._claimed = true
  return self._settings().enabled
end

--- For hosts: starts a claimed worker's thread. After a failure it can be tried again.
---@param host synapsys.Host
---@param signals? boolean
---@return synapsys.Supervisor? supervisor
---@return string? problem
function Worker:_connect(host, signals)
  local values, log = self._settings(), self._log
  log:use_host(host.sink)
  local engine, problem = probe.connect(values, self._processes, {
    probe = values.fail_fast and "required" or "advisory",
    signals = signals,
    stderr = log:warns_on_stderr(),
  })
  if engine and values.fail_fast then
    local cause, message = engine:await_probe()
    if cause then
      engine:close()
      engine, problem = nil, "Core is not available (" .. message .. "), and fail_fast is set"
    end
  end
  if not engine then
    return nil, "[Synapsys] " .. log:without_token(problem or "")
  end

  local supervisor = Supervisor.new(engine, host, log, self._processes, values.capture_console)
  self._supervisor, self._engine = supervisor, engine
  supervisor:hold_capture()
  local concern = settings.concern(values)
  if concern then
    log:write("warn", concern)
  end
  if values.returns then
    supervisor.returns = values.returns:_serve(supervisor, values.worker_name, values.host)
  end
  return supervisor
end

--- For hosts: claims and connects.
---@param method string
---@param host synapsys.Host
---@param signals? boolean
---@return true? ok
---@return string? problem
function Worker:_start(method, host, signals)
  if not self:_claim(method) then
    return true
  end
  local supervisor, problem = self:_connect(host, signals)
  if not supervisor then
    self._claimed = false
    return nil, problem
  end
  self._scheduler = getmetatable(host) == Scheduler and host --[[@as synapsys.Scheduler]] or nil
  return true
end

--- Starts the heartbeat and returns at once, except for the health check under `fail_fast`.
--- Bodies run only inside `step`.
---@return true? ok
---@return string? problem
function Worker:start()
  return Worker._start(self, "worker:start", Scheduler.new())
end

--- Starts, runs until SIGINT, SIGTERM or `shutdown`, and returns as `shutdown` does.
---@return true? ok
---@return string? problem
---@return string[]? names
function Worker:run()
  local started, problem = Worker._start(self, "worker:run", Scheduler.new(), true)
  local supervisor = self._supervisor
  if not started then
    return nil, problem
  elseif not supervisor then
    self._log:write("info", "the worker is disabled, so there is nothing to run")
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

---@param self synapsys.Worker
---@return boolean? live
---@return string? problem
local function step_slowly(self, budget)
  local seconds = budget == nil and DEFAULT_BUDGET or duration.check(budget, "step's budget")
  self._budget_given = budget
  local supervisor, scheduler = self._supervisor, self._scheduler
  if not supervisor then
    if not self._claimed and not self._retired then
      errors.misuse("worker:step was called before worker:start")
    end
    return not self._retired
  elseif not scheduler then
    errors.misuse("worker:step was called on a worker that its host drives")
    return
  elseif scheduler.running then
    errors.misuse("worker:step was called from inside a step")
  elseif self._engine:problem() then
    return nil, "[Synapsys] " .. self._engine:problem()
  end
  local late = scheduler.now() - scheduler.wake_at
  local is_late = late > LATE_INTERVALS * self._settings().heartbeat_interval
  if is_late and not self._was_late and not supervisor.closed then
    self._log:write("warn", ("bodies ran %.0f s late, as the worker was not stepped"):format(late))
  end
  self._was_late = is_late
  scheduler:step(supervisor, seconds)
  return not supervisor.closed
end

--- Runs what is ready, round robin, for about `budget` (2 ms). Never waits.
---@param budget? synapsys.Duration
---@return boolean? live false once the worker has shut down
---@return string? problem
function Worker:step(budget)
  local scheduler = self._scheduler
  local valid = budget == nil or budget == self._budget_given
  if scheduler and valid and is_quiet(self._engine, scheduler.wake_at) then
    return true
  end
  return step_slowly(self, budget)
end

--- A descriptor that is readable when `step` has work. Nil unless the worker is running.
---@return integer?
function Worker:pollfd()
  return self._engine and self._engine:pollfd() or nil
end

--- What to wait for on `pollfd`.
---@return "r"
function Worker:events()
  return "r"
end

--- The seconds after which `step` has work even if `pollfd` stays quiet, or nil for never.
---@return number?
function Worker:timeout()
  local scheduler = self._scheduler
  if scheduler and scheduler.wake_at < math.huge then
    return math.max(scheduler.wake_at - scheduler.now(), 0)
  end
  return nil
end

---@param self synapsys.Worker
---@param timeout? synapsys.Duration
local function shut_down(self, timeout)
  local supervisor = self._supervisor
  if not supervisor then
    self._retired = true
    return true
  elseif self._engine:problem() then
    capture.release(supervisor) -- the rest belongs to the parent process
    return nil, "[Synapsys] " .. self._engine:problem()
  elseif supervisor.closed then
    return supervisor:outcome()
  end

  local seconds, expected = duration.seconds(timeout or self._settings().shutdown_timeout)
  if not seconds then
    self._log:write("warn", "shutdown's timeout must be " .. expected .. "; using the default")
  end
  supervisor:shut_down(seconds or self._settings().shutdown_timeout)
  local task = current.find()
  local inside = supervisor.dispatching or (task and task.run.supervisor == supervisor)
  if inside or not supervisor.host:can_drive() then
    return true
  end
  supervisor:drive_to_close()
  return supervisor:outcome()
end

--- Stops every run, sends the final beat and releases everything, all within the timeout. Never
--- raises, and is safe to repeat. From a body it only asks, and returns at once.
---@param timeout? synapsys.Duration default: the setting `shutdown_timeout`
---@return true? ok
---@return string? problem
---@return string[]? names the processes that are still running
function Worker:shutdown(timeout)
  local returned, ok, problem, names = pcall(shut_down, self, timeout)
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
  return read_status(self)
end

return Worker
