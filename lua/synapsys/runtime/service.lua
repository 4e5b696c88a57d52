--- What stands behind a worker object: its processes and settings, and its one start and shutdown.
--- Users reach it through worker.lua, and hosts through host/init.lua.
local Log = require("synapsys.runtime.log")
local Supervisor = require("synapsys.runtime.supervisor")
local ambient = require("synapsys.base.ambient")
local capture = require("synapsys.runtime.capture")
local current = require("synapsys.runtime.current")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local probe = require("synapsys.runtime.probe")
local secrets = require("synapsys.base.secrets")
local settings = require("synapsys.options.settings")

--- How a service is to be started.
---@class synapsys.Plan
---@field scheduler synapsys.Scheduler
---@field signals? boolean whether SIGINT and SIGTERM shut it down
---@field held? table<string, string|true> processes that begin as `stopping`, with their run ids
---@field io? table the one that bodies see
---@field on_last_beat? fun()
---@field on_closing? fun()

---@class synapsys.Service
---@field settings table<string, any> without the secret ones
---@field all_settings fun(): table<string, any> a function, so that a dump shows no token
---@field log synapsys.Log
---@field processes synapsys.Process[]
---@field indexes table<string, integer> by name
---@field claimed boolean it has been started or attached, perhaps with the start still to come
---@field retired boolean it was shut down while it had no supervisor
---@field supervisor synapsys.Supervisor|false
---@field engine any
---@field stepper synapsys.RoundRobin|false set if `step` drives it
---@field private own_sites synapsys.Site[] replaced whether or not output is captured
---@field private new_context fun(run: synapsys.Run): synapsys.Context
local Service = {}
Service.__index = Service

-- Core fails a beat that names more than 32,765.
local MOST_PROCESSES = 32000

local SECRET = { core_token = true, proxy = true }

---@param options? synapsys.Options
---@param new_context fun(run: synapsys.Run): synapsys.Context
---@param own_sites synapsys.Site[]
---@return synapsys.Service
function Service.new(options, new_context, own_sites)
  local values, open_values = settings.resolve(options), {}
  for name, value in pairs(values) do
    if not SECRET[name] then
      open_values[name] = value
    end
  end
  return setmetatable({
    settings = open_values,
    all_settings = function()
      return values
    end,
    log = Log.new(values.log_level, values.logger),
    new_context = new_context,
    own_sites = own_sites,
    processes = {},
    indexes = {},
    claimed = false,
    retired = false,
    supervisor = false,
    engine = false,
    stepper = false,
  }, Service)
end

--- Raises unless it is given a worker.
---@param worker any
---@param method string
---@return synapsys.Service
function Service.of(worker, method)
  local service = type(worker) == "table" and rawget(worker, "_service")
  if getmetatable(service) ~= Service then
    local is_method = method:find(":", 1, true)
    errors.misuse(
      is_method and "write %s(...), with a colon" or "%s needs a worker from synapsys.new",
      method
    )
  end
  return service
end

---@param process synapsys.Process
function Service:register(process)
  local name = process.name
  if self.claimed or self.retired then
    errors.misuse("'%s' comes too late: register processes before the worker starts", name)
  elseif self.indexes[name] then
    errors.misuse("a process named '%s' is already registered", name)
  elseif #self.processes == MOST_PROCESSES then
    errors.misuse("a worker can have at most %d processes", MOST_PROCESSES)
  end
  process.index = #self.processes + 1
  self.processes[process.index], self.indexes[name] = process, process.index
end

--- Takes the worker, which can be done once. False if it is disabled.
---@param method string
---@return boolean
function Service:claim(method)
  local bar = ambient.bar_to_starting()
  if self.claimed or self.retired then
    errors.misuse("%s: this worker has already been started or shut down; make a new one", method)
  elseif bar then
    errors.misuse("%s %s", method, bar)
  end
  self.claimed = true
  return self.settings.enabled
end

--- The standard functions that are replaced while the worker lives.
---@param bodies_io? table
---@return synapsys.Site[]
function Service:sites(bodies_io)
  local sites = self.settings.capture_console and capture.standard_sites(bodies_io) or {}
  for _, site in ipairs(self.own_sites) do
    sites[#sites + 1] = site
  end
  return sites
end

---@private
---@param plan synapsys.Plan
---@return any engine
---@return string? problem
function Service:connect(plan)
  local values = self.all_settings()
  local engine, problem = probe.connect(values, self.processes, {
    probe = values.fail_fast and "required" or "advisory",
    signals = plan.signals,
    held = plan.held,
    stderr = self.log:warns_on_stderr(),
  })
  if engine and values.fail_fast then
    local cause, message = engine:await_probe()
    if cause then
      engine:close()
      return nil,
        ("%s (%s), and fail_fast is set"):format(
          (cause == "reply" or message:find("^HTTP [34]")) and "Core did not accept this worker"
            or "Core is not available",
          message
        )
    end
  end
  return engine, problem
end

--- Starts a claimed worker's heartbeat. After a failure it can be tried again.
---@param plan synapsys.Plan
---@return true? ok
---@return string? problem
function Service:start(plan)
  local engine, problem = self:connect(plan)
  if not engine then
    return nil, "[Synapsys] " .. secrets.conceal(problem or "")
  end
  local values, count = self.all_settings(), #self.processes
  self.engine = engine
  self.supervisor = Supervisor.new({
    engine = engine,
    scheduler = plan.scheduler,
    log = self.log,
    processes = self.processes,
    settings = self.settings,
    new_context = self.new_context,
    client = values.returns,
    on_last_beat = plan.on_last_beat,
    on_closing = function()
      capture.release(self)
      if plan.on_closing then
        plan.on_closing()
      end
    end,
  })
  capture.hold(self, self:sites(plan.io))
  local processes = count == 1 and "1 process" or count .. " processes"
  local greeting = "worker '%s' started with %s; Core is at %s"
  self.log:write("info", greeting:format(values.worker_name, processes, values.core_url))
  local concern = settings.concern(values)
  if concern then
    self.log:write("warn", concern)
  end
  return true
end

--- What `worker:shutdown` does.
---@param timeout? synapsys.Duration
---@return true? ok
---@return string? problem
---@return string[]? names
function Service:shut_down(timeout)
  local supervisor, default = self.supervisor, self.settings.shutdown_timeout
  if not supervisor then
    self.retired = true
    return true
  elseif self.engine:problem() then
    capture.release(self) -- the rest belongs to the parent process
    return nil, "[Synapsys] " .. self.engine:problem()
  elseif supervisor.closed then
    capture.release(self) -- in case memory ran out as it closed
    return supervisor:outcome()
  end

  local seconds, expected = duration.seconds(timeout or default)
  if not seconds then
    self.log:write("warn", "shutdown's timeout must be " .. expected .. "; using the default")
  end
  supervisor:shut_down(seconds or default)
  local task = current.find()
  if not supervisor.dispatching and not (task and task.run.engine == self.engine) then
    supervisor:drive_to_close()
  end
  return supervisor:outcome()
end

return Service
