--- Runs a body in a spec: no network, no thread and fake time, on the real scheduler and lifecycle.
local Context = require("synapsys.context")
local Log = require("synapsys.runtime.log")
local Pending = require("synapsys.testing.pending")
local RoundRobin = require("synapsys.host.round_robin")
local Supervisor = require("synapsys.runtime.supervisor")
local capture = require("synapsys.runtime.capture")
local children = require("synapsys.testing.children")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")
local native = require("synapsys.native")
local process = require("synapsys.options.process")
local returns_for = require("synapsys.testing.returns")
local schema = require("synapsys.options.schema")
local shell = require("synapsys.child.shell")
local types = require("synapsys.options.types")

---@class synapsys.testing.Options: synapsys.ProcessOptions
---@field type? "endless"|"progressive" default "progressive"
---@field name? string default "job"
---@field run_id? string digits; default "1"
---@field request? fun(request: synapsys.Request): synapsys.Response?, string? answers ctx:request
---@field exec? synapsys.testing.Exec|"real" answers ctx:exec and os.execute
---@field isolate? boolean run isolated modules in real children
---@field stop_after? synapsys.Duration when to send a stop
---@field shutdown_after? synapsys.Duration when to shut the worker down

--- One run under test. Its fields are brought up to date by each call.
---@class synapsys.testing.Job
---@field state "idle"|"running"|"stopping"|"failed"
---@field error? string why it failed
---@field lines string[] its log, as Core would receive it
---@field error_lines string[] those of them that Core would mark as errors
---@field progress table[] each `ctx:progress`, as Cheetah would receive it
---@field result any what the body returned
---@field outcome? { kind: "result"|"error", payload: table? } as Cheetah would receive it
---@field time number the fake seconds since the start
---@field package _supervisor synapsys.Supervisor
---@field package _token integer
---@field package _gave_way? boolean in this turn
---@field package _moments { at: number, act: function }[]
local Job = {}
Job.__index = Job

local testing = {}

-- What a busy body is charged each time it gives way, so that fake time always passes.
local TURN = 0.001
local PATIENCE_SECONDS, PATIENCE_TURNS = 3650 * 86400, 1000000
local TURNS_PER_BEAT = 1000

local ENGINE_SETTINGS = {
  worker_name = "testing",
  heartbeat_interval = 5,
  capture_console = true,
  log_queue_bytes = 1073741824,
  log_batch_lines = 5000,
  log_batch_bytes = 900000,
  log_line_characters = 16000,
}

---@type synapsys.Type
local function digits(value)
  return type(value) == "string" and value:find("^[1-9]%d*$") and value or nil, "a string of digits"
end

---@type synapsys.Type
local function program_stand_in(value)
  return value == "real" and value or types.callback(value), 'a function, or "real"'
end

---@type synapsys.Field[]
local FIELDS = {
  { "type", types.one_of("endless", "progressive"), default = "progressive" },
  { "name", types.name, default = "job" },
  { "run_id", digits, default = "1" },
  { "request", types.callback },
  { "exec", program_stand_in },
  { "isolate", types.boolean },
  { "stop_after", duration.seconds },
  { "shutdown_after", duration.seconds },
}
for _, field in ipairs(process.FIELDS) do
  FIELDS[#FIELDS + 1] = field
end

--- Plays Core for one heartbeat, and for as many more as the queued lines need.
---@param job synapsys.testing.Job
---@param command? table
local function beat(job, command)
  local engine = job._supervisor.engine
  repeat
    local request = assert(json.decode(engine:compose()))
    job.state = request.processes[1].currentState
    for _, line in ipairs(request.logs) do
      job.lines[#job.lines + 1] = line.message
      job.error_lines[#job.error_lines + 1] = line.level == "error" and line.message or nil
    end
    engine:receive(assert(json.encode({ processes = json.array({ command }) })))
  until #request.logs == 0
end

---@param job synapsys.testing.Job
---@param desired string
---@param run_id? string
local function send_command(job, desired, run_id)
  job._token = job._token + 1
  beat(job, {
    name = job._supervisor.processes[1].name,
    desiredState = desired,
    desiredToken = job._token,
    runId = run_id and json.number(run_id),
  })
end

---@param job synapsys.testing.Job
local function send_stop(job)
  send_command(job, "stopping")
end

---@param job synapsys.testing.Job
local function send_shutdown(job)
  job._supervisor:shut_down(math.huge)
end

---@param values table<string, any>
---@return { at: number, act: function }[]
local function moments_of(values)
  local moments = {}
  local times = { [send_stop] = values.stop_after, [send_shutdown] = values.shutdown_after }
  for act, at in pairs(times) do
    moments[#moments + 1] = { at = at, act = act }
  end
  table.sort(moments, function(a, b)
    return a.at < b.at
  end)
  return moments
end

---@param job synapsys.testing.Job
---@param deadline number
---@param until_ended? boolean
local function pass_time(job, deadline, until_ended)
  local supervisor = job._supervisor
  local scheduler = supervisor.scheduler --[[@as synapsys.RoundRobin]]
  local pending = supervisor.pending --[[@as synapsys.testing.Pending]]
  capture.hold(supervisor, capture.standard_sites())
  capture.hold(supervisor, { shell.site })
  for turn = 1, until_ended and PATIENCE_TURNS or math.huge do
    local began = native.now()
    while job._moments[1] and job._moments[1].at <= job.time do
      table.remove(job._moments, 1).act(job)
    end
    job._gave_way = turn % TURNS_PER_BEAT == 0 -- tasks may also wake each other for ever
    repeat
      scheduler:step(supervisor, 0)
    until native.is_quiet(supervisor.engine, math.huge)
    if turn % TURNS_PER_BEAT == 0 then
      beat(job)
    end
    local next_moment = job._moments[1] and job._moments[1].at or math.huge
    local due = math.min(next_moment, scheduler.wake_at)
    if until_ended and supervisor.in_flight == 0 then
      return
    elseif not pending:collect(due > job.time and job.time < deadline) then
      local turn_is_free = due <= job.time and not job._gave_way
      if job.time >= deadline and not turn_is_free then
        return
      elseif not turn_is_free then
        local moment = math.min(due > job.time and due or job.time + TURN, deadline, next_moment)
        job.time = pending:pace(job.time, moment)
      end
    elseif pending:has_child() then -- one that always has more to say must not stop the clock
      if job.time >= deadline then
        return
      end
      job.time = math.max(job.time, math.min(job.time + native.now() - began, due, deadline))
    end
  end
end

--- Output is teed only while the job runs, so a spec never finds a global changed.
---@param job synapsys.testing.Job
---@return synapsys.testing.Job
local function drive(job, deadline, until_ended)
  local ok, problem = pcall(pass_time, job, deadline, until_ended)
  capture.release(job._supervisor)
  if not ok then
    error(problem, 0)
  end
  beat(job)
  return job
end

--- Starts the body, and runs it until it first waits or gives way.
---@param body synapsys.Body
---@param options? synapsys.testing.Options
---@return synapsys.testing.Job
function testing.start(body, options)
  local values = schema.read(FIELDS, options, "synapsys.testing")
  values.index, values.body = 1, schema.check(types.callback, body, "the body")
  local processes = { values }
  local job = setmetatable({
    lines = {},
    error_lines = {},
    progress = {},
    time = 0,
    _token = 0,
    _moments = {},
  }, Job)

  local scheduler = RoundRobin.new()
  scheduler.slice = 0
  function scheduler.now()
    return job.time
  end
  function scheduler.run_ready(_, limit) -- with no slice, that is one task's turn
    local task = scheduler.next_up
    RoundRobin.run_ready(scheduler, limit)
    job._gave_way = job._gave_way or task and task.next ~= false
  end
  local spawner = children.spawner(values.exec, values.isolate)
  job._supervisor = Supervisor.new({
    engine = assert(native.engine(ENGINE_SETTINGS, processes, 1)),
    scheduler = scheduler,
    log = Log.new("silent", function() end),
    processes = processes,
    settings = ENGINE_SETTINGS,
    new_context = Context._new,
    pending = Pending.new(values.request, spawner) --[[@as any]],
    client = {
      _serve = function(_, services)
        return returns_for(job, services.log)
      end,
    } --[[@as any]],
  })

  send_command(job, "running", values.run_id)
  drive(job, 0)
  job._moments = moments_of(values) -- only now, so that a stop at time zero follows the start
  return job._moments[1] and job._moments[1].at == 0 and drive(job, 0) or job
end

--- Starts the body, and runs it to its end.
---@param body synapsys.Body
---@param options? synapsys.testing.Options
---@return synapsys.testing.Job
function testing.run(body, options)
  return testing.start(body, options):finish()
end

--- Lets fake time pass.
---@param time synapsys.Duration
---@return synapsys.testing.Job self
function Job:advance(time)
  return drive(self, self.time + math.min(duration.check(time, "advance's time"), PATIENCE_SECONDS))
end

--- Lets fake time pass until the run has ended. Raises if it never does.
---@return synapsys.testing.Job self
function Job:finish()
  drive(self, self.time + PATIENCE_SECONDS, true)
  if self._supervisor.in_flight > 0 then
    errors.misuse(
      "the run is still %s after %.0f s of fake time; stop it first, or set stop_after",
      self.state,
      self.time
    )
  end
  return self
end

--- Sends a stop as Core would, and runs the body until it next waits. No time passes.
---@return synapsys.testing.Job self
function Job:stop()
  send_stop(self)
  return drive(self, self.time)
end

--- The same for a shutdown of the worker.
---@return synapsys.testing.Job self
function Job:shutdown()
  send_shutdown(self)
  return drive(self, self.time)
end

return testing
