--- Runs a worker inside nginx. One nginx worker at a time owns it.
local Ownership = require("synapsys.host.openresty.ownership")
local errors = require("synapsys.base.errors")
local host = require("synapsys.host")
local new_hooks = require("synapsys.host.openresty.hooks")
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
---@param link synapsys.host.Link
---@param ownership synapsys.Ownership
---@return boolean
local function win_election(link, ownership)
  local previous, reported
  while not ngx.worker.exiting() and not link:is_over() do
    local won, obstacle = ownership:take()
    if won then
      return true
    elseif obstacle and obstacle == previous and obstacle ~= reported then
      link:log("warn", "the worker is waiting to start: " .. obstacle)
      reported = obstacle
    end
    previous = obstacle
    ngx.sleep(ELECTION_PAUSE)
  end
  return false
end

--- On QUIT or reload nginx fires pending timers early. It drops that one too if
--- lua_max_running_timers is used up, so the flag is also read once each heartbeat interval.
---@param worker synapsys.Worker
---@param link synapsys.host.Link
---@param ownership synapsys.Ownership
local function watch_for_exit(worker, link, ownership)
  local function check()
    if link:is_over() then
      return
    elseif ngx.worker.exiting() then
      worker:shutdown()
    else
      ownership:take()
      link:after(link.settings.heartbeat_interval, check)
    end
  end
  local function on_timer(premature)
    if premature then
      check()
    elseif not link:is_over() then
      ngx.timer.at(FOREVER_MS / 1000, on_timer)
    end
  end
  on_timer(false)
  link:after(0, check)
end

---@param worker synapsys.Worker
---@return boolean
local function has_bodies(worker)
  for _, process in pairs(worker:status().processes) do
    if process.state == "running" or process.state == "stopping" then
      return true
    end
  end
  return false
end

---@param worker synapsys.Worker
---@param link synapsys.host.Link
---@param ownership synapsys.Ownership
---@param line synapsys.OpenRestyLine
local function serve(worker, link, ownership, line)
  local started, problem = link:start()
  if not started then
    return ngx.log(ngx.ERR, problem)
  end
  link:log("debug", "nginx worker " .. ngx.worker.pid() .. " owns the worker")
  watch_for_exit(worker, link, ownership)
  local socket = ngx.socket.tcp()
  socket:settimeouts(1000, 1000, FOREVER_MS)
  function line.listen()
    local heard, why_not = socket:receiveany(256)
    assert(heard or link:is_over(), why_not)
  end
  local ok
  ok, problem = link:relay(ownership.folder, function(path)
    assert(socket:connect("unix:" .. path))
  end)
  if ok then
    ok, problem = pcall(link.serve, link)
  end
  socket:close()
  if not ok then
    link:log("error", "cannot hear from the heartbeat thread: " .. problem)
    worker:shutdown(0)
  end
  -- A body that ignored the stop must not run beside its successor.
  while has_bodies(worker) do
    ngx.sleep(ELECTION_PAUSE)
  end
end

local function stand_for_owner(_, worker, link, ownership, line)
  if win_election(link, ownership) then
    serve(worker, link, ownership, line)
    ownership:release()
  end
  link:release()
end

--- Call it in `init_worker_by_lua`, in every nginx worker.
---@param worker synapsys.Worker
---@param options? synapsys.OpenRestyOptions
---@return true? ok
---@return string? problem
function adapter.attach(worker, options)
  if not rawget(_G, "ngx") then
    errors.misuse("synapsys.host.openresty works only inside nginx")
  end
  local lock_dir, process = schema.read(FIELDS, options, "attach").lock_dir, require("ngx.process")
  local line = {}
  local link = host.link(worker, new_hooks(line))
  if not link then
    return true
  elseif process.type() == "privileged agent" then
    link:release() -- it is another user, so it would not see the workers' locks
    return true
  end
  line.link = link
  local ownership = Ownership.new(lock_dir, link.settings, process.get_master_pid())
  local ok, problem = ownership:prepare()
  if ok then
    ok, problem = ngx.timer.at(0, stand_for_owner, worker, link, ownership, line)
  end
  if not ok then
    link:release()
    link:log("error", "cannot attach the worker: " .. problem)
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
