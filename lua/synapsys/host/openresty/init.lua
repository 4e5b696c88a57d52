--- Runs a worker inside nginx. One nginx worker at a time owns it.
local Ownership = require("synapsys.host.openresty.ownership")
local host = require("synapsys.host")
local new_hooks = require("synapsys.host.openresty.hooks")
local owner = require("synapsys.host.openresty.owner")

---@class synapsys.OpenRestyOptions
---@field lock_dir? string where nginx's workers may make a folder for the lock; default /tmp
---@field run_in? "workers"|"agent" which kind of nginx process runs the bodies

local adapter = {}

local ELECTION_PAUSE = 0.1

local OPTIONS = { lock_dir = "text", run_in = { "workers", "agent" } }

-- The agent is another user, so it and the workers cannot share a lock.
local WHICH_KIND = "attach was called in the privileged agent; set the option run_in to "
  .. '"workers" or "agent", to say where bodies are to run'

---@type table<synapsys.Worker, synapsys.OpenRestyLine>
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

local function stand_for_owner(_, worker, ownership, line)
  if win_election(line.link, ownership) then
    owner.reign(worker, ownership, line)
    ownership:release()
  end
  line.link:detach()
end

--- Call it in `init_worker_by_lua`, in every nginx worker.
---@param worker synapsys.Worker
---@param options? synapsys.OpenRestyOptions
---@return true? ok
---@return string? problem
function adapter.attach(worker, options)
  if not rawget(_G, "ngx") then
    error("[Synapsys] synapsys.host.openresty works only inside nginx", 0)
  end
  local values, process = host.options(options, OPTIONS), require("ngx.process")
  local line, ownership = {}, nil
  local hooks = new_hooks(line)
  function hooks.status(own)
    return owner.status(ownership --[[@as synapsys.Ownership]], own)
  end
  local link = host.link(worker, hooks)
  if not link then
    return true
  end
  line.link = link
  ownership = Ownership.new(values.lock_dir or "/tmp", link.settings, process.get_master_pid())
  local kind = process.type() == "privileged agent" and "agent" or "workers"
  if values.run_in and values.run_in ~= kind then
    link:detach()
    return true
  end
  local ok, problem = nil, WHICH_KIND ---@type any, string?
  if values.run_in or kind == "workers" then
    ok, problem = ownership:prepare()
  end
  if ok then
    ok, problem = ngx.timer.at(0, stand_for_owner, worker, ownership, line)
  end
  if not ok then
    link:detach()
    link:log("error", "cannot attach the worker: " .. problem)
    return nil, "[Synapsys] cannot attach the worker: " .. problem
  end
  attached[worker] = line
  return true
end

--- Call it in `exit_worker_by_lua`. It sends the final beat when nginx ends without a graceful
--- shutdown, as on TERM.
function adapter.exit()
  for worker, line in pairs(attached) do
    worker:shutdown()
    if line.hand_over then
      line.hand_over()
    end
  end
end

return adapter
