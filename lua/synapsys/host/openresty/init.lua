--- Runs a worker inside nginx. One nginx worker at a time owns it.
local Host = require("synapsys.host.openresty.hooks")
local Ownership = require("synapsys.host.openresty.ownership")
local Worker = require("synapsys.worker")
local errors = require("synapsys.base.errors")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

---@class synapsys.OpenRestyOptions
---@field lock_dir? string where nginx's workers may make a folder for the lock; default /tmp

local adapter = {}

local ELECTION_PAUSE = 0.1
local FOREVER_MS = 2000000000

---@type synapsys.Field[]
local FIELDS = { { "lock_dir", types.name, default = "/tmp" } }

---@type synapsys.Worker[]
local attached = {}

--- An obstacle is reported when it is met twice running: a dying owner's locks go one by one.
---@param worker synapsys.Worker
---@param ownership synapsys.Ownership
---@return boolean
local function win_election(worker, ownership)
  local previous, reported
  while not ngx.worker.exiting() and not worker._retired do
    local won, obstacle = ownership:take()
    if won then
      return true
    elseif obstacle and obstacle == previous and obstacle ~= reported then
      worker._log:write("warn", "the worker is waiting to start: " .. obstacle)
      reported = obstacle
    end
    previous = obstacle
    ngx.sleep(ELECTION_PAUSE)
  end
  return false
end

--- On QUIT or reload nginx fires pending timers early. It drops that one too if
--- lua_max_running_timers is used up, so the flag is also read once each heartbeat interval.
---@param supervisor synapsys.Supervisor
---@param settings table<string, any>
---@param ownership synapsys.Ownership
local function watch_for_exit(supervisor, settings, ownership)
  local function check()
    if supervisor.closed then
      return
    elseif ngx.worker.exiting() then
      supervisor:shut_down(settings.shutdown_timeout)
    else
      ownership:take()
      supervisor.waits:after(settings.heartbeat_interval, check)
    end
  end
  local function on_timer(premature)
    if premature then
      check()
    elseif not supervisor.closed then
      ngx.timer.at(FOREVER_MS / 1000, on_timer)
    end
  end
  on_timer(false)
  check()
end

---@param supervisor synapsys.Supervisor
---@param host synapsys.OpenRestyHost
---@param folder string
local function pump_events(supervisor, host, folder)
  local socket = ngx.socket.tcp()
  socket:settimeouts(1000, 1000, FOREVER_MS)
  local relayed, problem = supervisor.engine:relay(folder, function(path)
    assert(socket:connect("unix:" .. path))
  end)
  while relayed and not supervisor.closed do
    host:dispatch(supervisor)
    if not supervisor.closed then
      relayed, problem = socket:receiveany(256)
    end
  end
  socket:close()
  if not supervisor.closed then
    supervisor.log:write("error", "cannot hear from the heartbeat thread: " .. problem)
    supervisor:shut_down(0)
    supervisor:close()
  end
end

---@param worker synapsys.Worker
---@param host synapsys.OpenRestyHost
---@param ownership synapsys.Ownership
local function serve(worker, host, ownership)
  local supervisor, problem = worker:_connect(host)
  if not supervisor then
    return host.sink("error", problem --[[@as string]])
  end
  worker._log:write("debug", "nginx worker " .. ngx.worker.pid() .. " owns the worker")
  watch_for_exit(supervisor, worker._settings(), ownership)
  pump_events(supervisor, host, ownership.folder)
  -- A body that ignored the stop must not run beside its successor.
  while supervisor.in_flight > 0 do
    ngx.sleep(ELECTION_PAUSE)
  end
end

---@param worker synapsys.Worker
---@param host synapsys.OpenRestyHost
---@param ownership synapsys.Ownership
local function stand_for_owner(_, worker, host, ownership)
  if win_election(worker, ownership) then
    serve(worker, host, ownership)
    ownership:release()
  end
  host:release()
end

--- Call it in `init_worker_by_lua`, in every nginx worker.
---@param worker synapsys.Worker
---@param options? synapsys.OpenRestyOptions
---@return true? ok
---@return string? problem
function adapter.attach(worker, options)
  if not ngx then
    errors.misuse("synapsys.host.openresty works only inside nginx")
  end
  local lock_dir, process = schema.read(FIELDS, options, "attach").lock_dir, require("ngx.process")
  -- The privileged agent is another user, so it would not see the workers' locks.
  if not Worker._claim(worker, "attach") or process.type() == "privileged agent" then
    return true
  end
  local settings = worker._settings()
  local ownership = Ownership.new(lock_dir, settings, process.get_master_pid())
  local host = Host.new(settings.capture_console)
  worker._log:use_host(host.sink)
  local ok, problem = ownership:prepare()
  if ok then
    ok, problem = ngx.timer.at(0, stand_for_owner, worker, host, ownership)
  end
  if not ok then
    host:release()
    worker._log:write("error", "cannot attach the worker: " .. problem)
    return nil, "[Synapsys] cannot attach the worker: " .. problem
  end
  attached[#attached + 1] = worker
  return true
end

--- Call it in `exit_worker_by_lua`. It sends the final beat when nginx ends without a graceful
--- shutdown, as on TERM.
function adapter.exit()
  for _, worker in ipairs(attached) do
    worker:shutdown()
  end
end

return adapter
