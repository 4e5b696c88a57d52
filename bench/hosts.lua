-- Each feature's time in each host, from one shared body. `worker:run()` is the floor.
local Nginx = require("spec.support.nginx")
local Peer = require("spec.support.peer")
local Site = require("spec.hosts.support.site")
local bodies = require("bench.hosts.bodies")
local launchers = require("bench.hosts.launchers")
local measure = require("bench.measure")
local native = require("synapsys.native")
local system = require("spec.support.system")

local LAUNCHES = 3
local SIZES = { { 1, "one run" }, { 1000, "1,000 runs" } }

local FILES = [[
  keepalive_requests 1000000;
  root @FOLDER@;
  location = /returns { return 202 '{}'; }
]]

-- Starts that many runs in the host, and returns what they print and how long the shutdown took.
local function launch(site, host, env, runs, with_features)
  local results, reply = {}, measure.starting_reply(runs)
  local core = Peer.new(function(request)
    local arrived, beat = native.now(), request.body or ""
    for name, seconds in beat:gmatch("RESULT (%w+) ([%d.]+)") do
      results[tonumber(name) or name] = tonumber(seconds)
    end
    local busy = beat:find('State":"running"', 1, true) or beat:find('State":"stopping"', 1, true)
    if results.asked and not busy then
      results.shutdown = arrived - results.asked
    end
    request:respond(200, reply)
  end)
  env.SYNAPSYS_CORE_URL, env.RUNS, env.FEATURES = core.url, runs, with_features and "yes"
  local running = host.start(site, env)
  local deadline = native.now() + 30
  while not results.shutdown and native.now() < deadline do
    core:serve(1)
  end
  local log = not results.shutdown and (running.error_log or running.stderr)(running):sub(-2000)
  running:close()
  core:close()
  assert(results.shutdown, ("%s did not finish:\n%s"):format(host.name, log))
  return results
end

local function add_host(rows, site, host, env)
  local function add(what, seconds)
    local unit, scale = "ns", 1e9
    if seconds >= 1e-6 then
      unit, scale = table.unpack(seconds >= 1e-3 and { "ms", 1e3 } or { "µs", 1e6 })
    end
    local row = { what = what, measured = seconds * scale, unit = unit }
    rows[#rows + 1], row.heading, row.column = row, host.heading, host.name
  end
  local results = launch(site, host, env, 1, true)
  for index, feature in ipairs(bodies.FEATURES) do
    add(feature[1], results[index])
  end
  for _, size in ipairs(SIZES) do
    local starts, shutdowns = {}, {}
    for index = 1, LAUNCHES do
      results = launch(site, host, env, size[1], false)
      starts[index], shutdowns[index] = results.start, results.shutdown
    end
    add("Start, with " .. size[2], measure.percentile(starts, 0.5))
    add("Shutdown, with " .. size[2], measure.percentile(shutdowns, 0.5))
  end
end

return function()
  local rows, site = {}, Site.new()
  local files = site:keep(Nginx.start({ server = FILES }))
  system.write(files.folder .. "/small", ("x"):rep(80))
  local large = system.write(files.folder .. "/large", ("x"):rep(1e6))
  local writer = system.write(site.folder .. "/writer", "#!/bin/sh\nexec cat " .. large)
  system.shell("chmod +x " .. system.quote(writer))
  local env = {
    FILES_URL = files.url,
    WRITER = writer,
    SYNAPSYS_HEARTBEAT_INTERVAL = "1h",
    SYNAPSYS_EAGER_HEARTBEATS = "false",
  }
  for _, host in ipairs(launchers) do
    add_host(rows, site, host, env)
  end
  site:close()
  return rows
end
