--- What `ps`, `start`, `stop` and `logs` share: their way to a running `synapsys dev`.
local json = require("synapsys.json")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")
local server_native = require("synapsys.server.native")

local POLL_SECONDS = 0.1
-- A worker that has gone offline during a run may only be on a machine that has stalled.
local COMEBACK_SECONDS = 5
local LINES_AT_ONCE = 1000
local ENDED = { finished = true, stopped = true, failed = true, interrupted = true }

---@class synapsys.server.OperatorArguments
---@field port integer
---@field wait number seconds
---@field name? string
---@field worker? string
---@field follow? boolean
---@field run? string

---@class synapsys.server.Operator
---@field private url string
---@field private deadline number until which a missing server or process is waited for
---@field private arguments synapsys.server.OperatorArguments
local Operator = {}
Operator.__index = Operator

local Refusal = {}

--- Ends the command with this message.
---@param format string
---@param ... any
function Operator.refuse(format, ...)
  error(setmetatable({ message = format:format(...) }, Refusal), 0)
end

--- Makes a command of a function that may refuse.
---@param main fun(operator: synapsys.server.Operator, arguments: table): integer?, string?
---@return fun(arguments: synapsys.server.OperatorArguments): integer, string?
function Operator.command(main)
  return function(arguments)
    server_native.catch_interrupts()
    local operator = setmetatable({
      url = ("http://127.0.0.1:%d"):format(arguments.port),
      deadline = native.now() + arguments.wait,
      arguments = arguments,
    }, Operator)
    local ok, status, problem = pcall(main, operator, arguments)
    if ok then
      return status or 0, problem
    elseif getmetatable(status) ~= Refusal then
      error(status, 0)
    end
    return 1, (status --[[@as table]]).message
  end
end

--- Waits before the next poll. Ctrl-C ends the command, unless the caller has dealt with so many.
---@param interrupts_handled? integer
function Operator.pause(interrupts_handled)
  if server_native.interrupts() > (interrupts_handled or 0) then
    Operator.refuse("interrupted")
  end
  native.sleep(POLL_SECONDS)
end

---@param method string
---@param path string
---@param body? string
---@return any reply
function Operator:request(method, path, body)
  local status, text = server_native.fetch(method, self.url .. path, body)
  if not status then
    Operator.refuse("`synapsys dev` does not answer at %s: %s", self.url, text)
  elseif status >= 300 then
    Operator.refuse("%s", text:match("^%C+") or ("HTTP %d"):format(status))
  end
  return (json.decode(text))
end

--- Every process, each with its `workerName`.
---@private
---@return table[]
function Operator:fetch_processes()
  local state = self:request("GET", "/console/state")
  if json.type(state) ~= "object" or not state.epoch then
    Operator.refuse("what answers at %s is not `synapsys dev`", self.url)
  end
  for _, process in ipairs(state.processes) do
    process.workerName = state.workers[process.worker].name
  end
  return state.processes
end

--- The processes, once `ready` says so of them or `--wait` has run out.
---@param ready fun(processes: table[]): any
---@return table[]
function Operator:processes(ready)
  while native.now() < self.deadline do
    local answered, processes = pcall(self.fetch_processes, self)
    if answered and ready(processes) then
      return processes
    end
    Operator.pause()
  end
  return self:fetch_processes()
end

--- The process that the command line names. An exact name wins over one in another case.
---@return table
function Operator:process()
  local name, worker = self.arguments.name or "", self.arguments.worker
  local function named(processes, tidy)
    local found = {}
    for _, process in ipairs(processes) do
      local of_worker = not worker or tidy(process.workerName) == tidy(worker)
      found[#found + 1] = of_worker and tidy(process.name) == tidy(name) and process or nil
    end
    return found
  end
  local function matching(processes)
    local exact = named(processes, tostring)
    return exact[1] and exact
      or named(processes, function(text)
        return schema.trim(text):lower()
      end)
  end
  local found = matching(self:processes(function(processes)
    local first = matching(processes)[1]
    return first and first.state ~= "offline"
  end))
  if found[2] then
    Operator.refuse("several workers have a process named %q: choose one with --worker", name)
  elseif not found[1] then
    local owner = worker and ("no worker named %q"):format(worker) or "no worker"
    Operator.refuse("%s has a process named %q: `synapsys ps` lists them", owner, name)
  end
  return found[1]
end

--- A process's runs, newest first.
---@param process table
---@return table[]
function Operator:runs(process)
  return self:request("GET", ("/console/processes/%d/runs"):format(process.id)).runs
end

---@param process table
function Operator:stop(process)
  local path = ("/api/processes/%d/desired-state"):format(process.id)
  self:request("PUT", path, '{"desiredState":"stopping"}')
end

--- Prints a run's lines above a sequence, each to the stream that it came from.
---@param run_id string
---@param after integer
---@return integer last the sequence to go on from
function Operator:print_lines(run_id, after)
  repeat
    local path = ("/api/executions/%s/logs?limit=%d&after=%d"):format(run_id, LINES_AT_ONCE, after)
    local lines = self:request("GET", path).logs
    for _, line in ipairs(lines) do
      (line.source == "stdout" and io.stdout or io.stderr):write(line.message, "\n")
      after = line.sequence
    end
  until #lines < LINES_AT_ONCE
  return after
end

--- Prints a run's lines as they come, and returns the run once nothing more is to be expected.
---@param run_id string
---@param on_interrupt? fun() takes the first Ctrl-C, so that only a second ends the command
---@return table run
function Operator:follow(run_id, on_interrupt)
  local after, handled, last_heard, run = 0, 0, native.now(), nil
  local function catch_up()
    local latest = self:request("GET", "/console/runs/" .. run_id)
    after, run = self:print_lines(run_id, after), latest
  end
  while true do
    local answered, refusal = pcall(catch_up)
    ---@cast run table
    if not answered then
      -- `dev` exits with its script, before a run that ended in the final heartbeat has settled.
      return run and ENDED[run.state] and run or error(refusal, 0)
    end
    last_heard = run.settled and last_heard or native.now()
    local may_go_on = run.state == "unknown" or run.state == "starting"
    if run.settled and not (may_go_on and native.now() < last_heard + COMEBACK_SECONDS) then
      return run
    elseif on_interrupt and handled == 0 and server_native.interrupts() > 0 then
      handled = 1
      on_interrupt()
    end
    Operator.pause(on_interrupt and 1)
  end
end

return Operator
