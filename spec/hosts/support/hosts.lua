-- How lifecycle.lua starts each host with the processes of programs/bodies.lua. `start`
-- returns an object with `stop`, which ends the host in its usual way and returns its exit status,
-- and `output`. Unless it is `quiet`, the host also prints "host noise" all the time.
local Child = require("spec.support.child")
local Nginx = require("spec.support.nginx")
local luanti = require("spec.hosts.support.luanti")
local programs = require("spec.hosts.support.programs")
local servers = require("spec.hosts.support.servers")
local system = require("spec.support.system")

local WORKER = 'local worker = require("spec.hosts.programs.worker")\n'

local STEPPED = [[
  assert(worker:start())
  while not io.open(os.getenv("SCRATCH") .. "/quit") do
    print("host noise")
    worker:step()
    require("socket").sleep(1 / 60)
  end
  assert(worker:shutdown())
]]

local LUV = [[
  local uv = require("luv")
  assert(require("synapsys.host.luv").attach(worker))
  local noise, signal = uv.new_timer(), uv.new_signal()
  noise:start(20, 20, function() print("host noise") end)
  signal:start("sigterm", function()
    assert(worker:shutdown())
    noise:close()
    signal:close()
  end)
  uv.run()
]]

local CQUEUES = [[
  local queue, signal = require("cqueues").new(), require("cqueues.signal")
  require("spec.hosts.programs.reader")(worker, "own_sockets", function(port)
    return require("cqueues.socket").connect("127.0.0.1", port):read()
  end)
  assert(require("synapsys.host.cqueues").attach(worker, queue))
  queue:wrap(function()
    signal.block(signal.SIGTERM)
    local listener = signal.listen(signal.SIGTERM)
    while not listener:wait(0.02) do print("host noise") end
    assert(worker:shutdown())
  end)
  assert(queue:loop())
]]

local COPAS = [[
  local copas, socket = require("copas"), require("socket")
  require("spec.hosts.programs.reader")(worker, "own_sockets", function(port)
    local connection = assert(socket.connect("127.0.0.1", port))
    connection:settimeout(0)
    return copas.receive(connection)
  end)
  assert(require("synapsys.host.copas").attach(worker))
  while not io.open(os.getenv("SCRATCH") .. "/quit") do
    copas.addthread(function() print("host noise") end)
    copas.step(0.02)
  end
  local over = false
  copas.addthread(function() over = assert(worker:shutdown()) end)
  while not over do copas.step() end
]]

local STRICT = 'require("strict").on()\n'

local TARANTOOL = [[
  require("spec.hosts.programs.reader")(worker, "own_sockets", function(port)
    return assert(require("socket").tcp_connect("127.0.0.1", port)):read("\n"):sub(1, -2)
  end)
  assert(require("synapsys.host.tarantool").attach(worker))
  require("fiber").create(function()
    while true do
      print("host noise")
      require("fiber").sleep(0.02)
    end
  end)
]]

-- The adapter shows the editor only warnings, so the worker is given a logger of its own.
local NEOVIM_LOG = [[
  package.loaded.logger = function(_, line) io.stderr:write(line, "\n") end
]]

local NEOVIM = [[
  assert(require("synapsys.host.luv").attach(worker))
  vim.loop.new_timer():start(20, 20, function()
    io.write("host noise\n")
    if io.open(os.getenv("SCRATCH") .. "/quit") then
      vim.schedule(function() vim.cmd("qall") end)
    end
  end)
]]

local HAPROXY = [[
  require("spec.hosts.programs.reader")(worker, "own_sockets", function(port)
    return require("synapsys.host").call(function()
      local connection = core.tcp()
      assert(connection:connect("127.0.0.1", port))
      return connection:receive("*l")
    end)
  end)
  require("examples.haproxy.adapter").attach(worker)
  core.register_task(function()
    while true do
      print("host noise")
      core.msleep(20)
    end
  end)
]]

local NGINX = [[
  init_worker_by_lua_block {
    local worker = require("spec.hosts.programs.worker")
    require("spec.hosts.programs.reader")(worker, "own_sockets", function(port)
      local connection = ngx.socket.tcp()
      assert(connection:connect("127.0.0.1", port))
      return assert(connection:receive())
    end)
    assert(require("synapsys.host.openresty").attach(worker, { lock_dir = "@FOLDER@" }))
    ngx.timer.every(0.02, function() print("host noise") end)
  }
  exit_worker_by_lua_block { require("synapsys.host.openresty").exit() }
]]

local MOD = luanti.TRUSTED_LOAD
  .. [[{
    request_origins = { os.getenv("PEER_URL"), os.getenv("SILENT_URL") },
    returns = {
      url = os.getenv("PEER_URL") .. "/cheetah/returns",
      token_file = os.getenv("SCRATCH") .. "/cheetah_token",
      client_id = "host",
    },
  })
  local register = assert(loadstring(%q, "@bodies.lua"))()
  register(synapsys.worker, synapsys, synapsys.returns)
  assert(synapsys.attach(synapsys.worker))
  core.register_globalstep(function() print("host noise") end)
]]

-- The bodies poll descriptor 7, which is the site's file `pipe`.
local function with_pipe(site, words)
  local pipe = system.quote(site.folder .. "/pipe")
  local script = ('mkfifo %s && exec "$@" 7<>%s'):format(pipe, pipe)
  return { "sh", "-c", script, "sh", (table.unpack or unpack)(words) }
end

local function handle(child, ask_to_stop)
  return {
    stop = function()
      if ask_to_stop then
        ask_to_stop()
      else
        child:signal("TERM")
      end
      return child:wait()
    end,
    output = function()
      return child:stdout() .. child:stderr()
    end,
  }
end

local function start_lua(site, source, vm)
  local env = site:env({ LUA_CPATH = vm and system.root .. "/build/" .. vm .. "/?.so;;" })
  local words = with_pipe(site, { vm or system.lua, "-e", WORKER .. source })
  return site:keep(Child.start(words, { env = env }))
end

local function lua_host(name, source, vm)
  return {
    name = name,
    quiet = not source:find("host noise"),
    has_sockets = source:find("own_sockets") ~= nil,
    start = function(site)
      return handle(start_lua(site, source, vm))
    end,
  }
end

-- `host` gets its `start`, which runs the source in one of servers.lua's programs.
local function server_host(host, program, source)
  host.has_sockets = source:find("own_sockets") ~= nil
  function host.start(site)
    local child = servers.run(site, program, (host.prologue or "") .. WORKER .. source, {
      wrap = function(words)
        return with_pipe(site, words)
      end,
    })
    return handle(child, function()
      system.write(site.folder .. "/quit", "")
      return host.signal and child:signal(host.signal)
    end)
  end
  return host
end

local hosts = {
  server_host({ name = "Copas" }, "luajit", COPAS),
  server_host({ name = "HAProxy", signal = "USR1" }, "haproxy", HAPROXY),
  -- Debian's LuaSocket crashes Neovim at its first connection, with or without the SDK.
  server_host({ name = "Neovim", lacks_luasocket = true, prologue = NEOVIM_LOG }, "neovim", NEOVIM),
  server_host(
    { name = "Tarantool", signal = "TERM", lacks_luasocket = true, prologue = STRICT },
    "tarantool",
    TARANTOOL
  ),
  lua_host("worker:run()", "assert(worker:run())"),
  {
    name = "a stepped loop",
    start = function(site)
      return handle(start_lua(site, STEPPED), function()
        system.write(site.folder .. "/quit", "")
      end)
    end,
  },
  lua_host("luv", LUV),
  lua_host("luv on LuaJIT", LUV, "luajit"),
  lua_host("cqueues", CQUEUES),
  lua_host("cqueues on LuaJIT", CQUEUES, "luajit"),
  {
    name = "a C program",
    lacks_luasocket = true,
    start = function(site)
      local words = with_pipe(site, { programs.path("c_host"), "spec/hosts/programs/frames.lua" })
      return handle(site:keep(Child.start(words, { env = programs.env(site) })))
    end,
  },
  {
    name = "OpenResty",
    has_sockets = true,
    start = function(site)
      local nginx = site:keep(Nginx.start({
        http = NGINX,
        env = site:env(),
        workers = 2,
        log_level = "notice",
        wrap = function(words)
          return with_pipe(site, words)
        end,
      }))
      return {
        stop = function()
          nginx:signal("QUIT")
          return nginx:wait()
        end,
        output = function()
          return nginx.child:stdout() .. nginx:error_log()
        end,
      }
    end,
  },
  {
    name = "Luanti",
    lacks_luasocket = true,
    start = function(site)
      system.write(site.folder .. "/cheetah_token", "cheetah\n")
      return handle(luanti.start(site, {
        mods = { { "worker", MOD:format(system.read("spec/hosts/programs/bodies.lua")) } },
        trusted = "worker",
        wrap = function(words)
          return with_pipe(site, words)
        end,
      }))
    end,
  },
}

function hosts.named(name)
  for _, host in ipairs(hosts) do
    if host.name == name then
      return host
    end
  end
  error("no host is named " .. name)
end

return hosts
