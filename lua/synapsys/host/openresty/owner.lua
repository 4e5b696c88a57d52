--- What the nginx worker that owns the Synapsys worker does, from its start to its last body's end.
local Stragglers = require("synapsys.host.openresty.stragglers")
local notes = require("synapsys.host.openresty.notes")

local owner = {}

local LOOK_AGAIN = 0.1
local FOREVER_MS = 2000000000

-- The status is shared at most this often, and less where that would take over 2% of the time.
local SHORTEST_SHARING_PAUSE, LONGEST_SHARING_PAUSE, PAUSE_PER_WORK = 0.05, 1, 50

---@param ownership synapsys.Ownership
---@return string
local function status_path(ownership)
  return ownership:path(ownership.core_byte .. ".status")
end

--- The owner's status, as seen from another nginx worker.
---@param ownership synapsys.Ownership
---@param own synapsys.Status
---@return synapsys.Status
function owner.status(ownership, own)
  local shared = ownership.folder and notes.read(status_path(ownership))
  for name, process in pairs(own.processes) do
    process.state = "unknown"
    own.processes[name] = shared and shared.processes[name] or process
  end
  local status = shared or own
  status.processes = own.processes
  return status
end

--- On QUIT or reload nginx fires pending timers early.
---@param worker synapsys.Worker
---@param link synapsys.host.Link
local function watch_for_exit(worker, link)
  local function on_timer(premature)
    if premature then
      worker:shutdown()
    elseif not link:is_over() then
      ngx.timer.at(FOREVER_MS / 1000, on_timer)
    end
  end
  on_timer(false)
end

--- Handles the worker's events until it has shut down.
---@param worker synapsys.Worker
---@param ownership synapsys.Ownership
---@param line synapsys.OpenRestyLine
local function serve(worker, ownership, line)
  local link, socket = line.link, ngx.socket.tcp()
  socket:settimeouts(1000, 1000, FOREVER_MS)
  function line.listen()
    local heard, why_not = socket:receiveany(256)
    assert(heard or link:is_over(), why_not)
  end
  local ok, problem = link:relay(ownership.folder, function(path)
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
end

--- Returns once the ownership has been given up and every body has ended.
---@param worker synapsys.Worker
---@param ownership synapsys.Ownership just won
---@param line synapsys.OpenRestyLine
function owner.reign(worker, ownership, line)
  local link, stragglers = line.link, Stragglers.inherit(ownership)
  local started, problem = link:start(stragglers:held())
  if not started then
    notes.write(status_path(ownership), nil)
    return ngx.log(ngx.ERR, problem)
  end
  link:log("debug", "nginx worker " .. ngx.worker.pid() .. " owns the worker")
  local news, reigning = require("ngx.semaphore").new(), true
  local interval = link.settings.heartbeat_interval

  local function status()
    return worker:status() --[[@as synapsys.Status]]
  end

  function line.changed()
    if news:count() < 1 then
      news:post()
    end
  end

  function line.hand_over()
    if reigning then
      reigning = false
      line.changed()
      notes.write(status_path(ownership), status())
      if stragglers:bequeath(status()) then
        ownership:release()
      end
    end
  end

  local function keep_others_informed()
    while reigning do
      local holding = stragglers:release_ended(link)
      local began = os.clock()
      notes.write(status_path(ownership), status())
      local pause = math.max((os.clock() - began) * PAUSE_PER_WORK, SHORTEST_SHARING_PAUSE)
      ngx.sleep(math.min(pause, LONGEST_SHARING_PAUSE))
      news:wait(holding and LOOK_AGAIN or interval)
    end
    while stragglers:unlock_ended(status()) do
      news:wait(interval)
    end
  end

  --- nginx drops the timer of `watch_for_exit` if lua_max_running_timers is used up.
  local function check()
    if ngx.worker.exiting() then
      worker:shutdown()
    elseif reigning and not link:is_over() then
      ownership:take()
      link:after(interval, check)
    end
  end

  watch_for_exit(worker, link)
  link:after(0, check)
  local informer = ngx.thread.spawn(keep_others_informed)
  serve(worker, ownership, line)
  line.hand_over()
  ngx.thread.wait(informer)
end

return owner
