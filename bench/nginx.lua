-- What an idle worker costs the requests that nginx serves, against the same nginx without one.
local Nginx = require("spec.support.nginx")
local Site = require("spec.hosts.support.site")
local measure = require("bench.measure")
local system = require("spec.support.system")

local REQUESTS = 10000

-- The work of malloc and free is left out: it varies by 3% with how the heap happens to lie.
local CALLGRIND = "exec valgrind --tool=callgrind --trace-children=yes"
  .. " --toggle-collect=malloc --toggle-collect=free --collect-atstart=yes"
  .. ' "$@"'

local ATTACH = [[
  init_worker_by_lua_block {
    local worker = require("synapsys").new():progressive("job", function() end)
    assert(require("synapsys.host.openresty").attach(worker, { lock_dir = "@FOLDER@" }))
  }
]]

local SERVER = [[
  keepalive_requests 100000000;
  location = /hello {
    content_by_lua_block {
      ngx.log(ngx.INFO, "below the log's level")
      ngx.print("hello")
      ngx.exit(200)
    }
  }
  location = /log {
    content_by_lua_block {
      local count, call = 5000, ngx.var.arg_call
      local function write()
        if call == "print" then print("a line") else ngx.log(ngx[call], "a line") end
      end
      local began = require("synapsys.native").now()
      for _ = 1, count do write() end
      ngx.print((require("synapsys.native").now() - began) / count * 1e9)
    }
  }
]]

-- An nginx without a worker, and one with.
local function start_pair(site, name, wrap)
  local options = { server = SERVER, log_level = "notice", wrap = wrap }
  local bare = site:keep(Nginx.start(options))
  options.http = ATTACH
  options.env = site:env({ SYNAPSYS_WORKER_NAME = name, SYNAPSYS_HEARTBEAT_INTERVAL = false })
  local attached = site:keep(Nginx.start(options))
  site.core:reaches("job", "idle", name)
  return bare, attached
end

local function shell(...)
  local output, status = system.shell(string.format(...))
  assert(status == 0, output)
end

-- Throughput varies by more than the goal allows, and a count of instructions does not.
local function instructions_row(site)
  local bare, attached = start_pair(site, "counted", function(words)
    local counts = "--callgrind-out-file=" .. site.folder .. "/counts.%p"
    return { "sh", "-c", CALLGRIND, "sh", counts, table.unpack(words) }
  end)
  local body = system.write(site.folder .. "/body", "{}")
  local function instructions(nginx)
    local pid = nginx:worker_pids()[1]
    for _ = 1, 2 do -- the first dump takes the start, and LuaJIT's compiling
      shell("build/bench/floor %s/hello %s %d 0", nginx.url, body, REQUESTS)
      shell("vgdb --pid=%d dump", pid)
    end
    local counts = assert(system.read(("%s/counts.%d.2"):format(site.folder, pid)))
    nginx:close()
    return counts:match("\nsummary: (%d+)") / REQUESTS
  end
  local what = "Instructions for a request to nginx with an idle worker, against nginx alone"
  return measure.row(what, "instructions", instructions(bare), instructions(attached), 1.02)
end

local function logging_row(what, call, bare, attached)
  local function nanoseconds(nginx)
    return function()
      return tonumber((select(2, nginx:get("/log?call=" .. call))))
    end
  end
  what = what .. " with an idle worker, against nginx alone"
  return measure.compare(what, "ns", nanoseconds(bare), nanoseconds(attached))
end

return function()
  local site = Site.new()
  local rows = { instructions_row(site) }
  local bare, attached = start_pair(site, "timed")
  rows[2] = logging_row("A request's `print`", "print", bare, attached)
  rows[3] = logging_row("A request's hidden `ngx.log`", "INFO", bare, attached)
  site:close()
  for _, row in ipairs(rows) do
    row.column = "LuaJIT"
  end
  return rows
end
