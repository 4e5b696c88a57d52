-- nginx with the worker of programs/nginx_bodies.lua attached.
local Nginx = require("spec.support.nginx")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local openresty = {}

local HTTP = [[
  init_worker_by_lua_block {
    local worker = require("spec.hosts.programs.nginx_bodies")
    assert(require("synapsys.host.openresty").attach(worker, { lock_dir = os.getenv("SCRATCH") }))
    WATCH
  }
  exit_worker_by_lua_block { require("synapsys.host.openresty").exit() }
]]

local WATCH = [[
  ngx.timer.every(0.02, function()
    local file = io.open(os.getenv("SCRATCH") .. "/seen." .. ngx.worker.pid(), "w")
    file:write((function() %s end)())
    file:close()
  end)
]]

-- Each nginx worker keeps what the Lua of `options.watch` returns in the file `seen.PID`.
-- The other options are those of spec.support.nginx. `http` and `env` add to the worker's own.
function openresty.start(site, options)
  options = options or {}
  local http = HTTP:gsub("WATCH", { WATCH = options.watch and WATCH:format(options.watch) or "" })
  options.http, options.env = http .. (options.http or ""), site:env(options.env)
  return site:keep(Nginx.start(options))
end

-- The events that bodies have recorded, and the nginx worker of each.
function openresty.journal(site)
  local events, pids = {}, {}
  for event, pid in (system.read(site.folder .. "/journal") or ""):gmatch("(%S+) (%d+)\n") do
    events[#events + 1], pids[#pids + 1] = event, tonumber(pid)
  end
  return events, pids
end

function openresty.await_events(site, count)
  wait.till(count .. " events in the journal", function()
    return #openresty.journal(site) >= count
  end)
  return openresty.journal(site)
end

-- The nginx workers that have a second thread, which only the owner's heartbeat gives them.
function openresty.owners(nginx)
  local owners = {}
  for _, pid in ipairs(nginx:worker_pids()) do
    local threads = (system.read("/proc/" .. pid .. "/status") or ""):match("Threads:%s*(%d+)")
    owners[#owners + 1] = tonumber(threads or 0) > 1 and pid or nil
  end
  return owners
end

function openresty.await_log(nginx, pattern)
  return wait.till(pattern .. " in the error log", function()
    return nginx:error_log():match(pattern)
  end)
end

return openresty
