-- Each host, in the order of the tables. `start(site, env)` gives something to close.
local Child = require("spec.support.child")
local Nginx = require("spec.support.nginx")
local luanti = require("spec.hosts.support.luanti")
local servers = require("spec.hosts.support.servers")
local system = require("spec.support.system")

local WORKER = 'local worker = require("bench.hosts.worker")\n'

local function attach(adapter, argument)
  return ('assert(require("synapsys.host.%s").attach(worker, %s))\n'):format(adapter, argument)
end

local CQUEUES = 'local queue = require("cqueues").new()\n'
  .. attach("cqueues", "queue")
  .. "assert(queue:loop())"

local FRAMES = "assert(worker:start()) function update() worker:step() end"

local NGINX = "lua_max_running_timers 2000; lua_max_pending_timers 2000; init_worker_by_lua_block {"
  .. WORKER
  .. attach("openresty", '{ lock_dir = "@FOLDER@" }')
  .. "}"

local MOD = [[
  local bodies = assert(loadstring(%q, "@bodies.lua"))()
  local ie = core.request_insecure_environment()
  local before = core.get_us_time()
  local url, writer = os.getenv("FILES_URL"), os.getenv("WRITER")
  local synapsys = ie.require("synapsys.host.luanti")(ie, {
    request_origins = { url },
    commands = { ["/bin/true"] = { "/bin/true" }, [writer] = { writer } },
    returns = {
      url = url .. "/returns",
      token_file = os.getenv("SYNAPSYS_CORE_TOKEN_FILE"),
      client_id = "bench",
    },
  })
  local now = ie.require("synapsys.native").now
  local loaded_at = now() - (core.get_us_time() - before) / 1e6
  assert(synapsys.attach(bodies.register(synapsys.worker, now, loaded_at)))
]]

local function on_lua(source)
  return function(site, env)
    return Child.lua(WORKER .. source, { env = site:env(env) })
  end
end

local function in_server(program, source)
  return function(site, env)
    return servers.run(site, program, WORKER .. source, { env = env })
  end
end

local function in_c_host(site, env)
  local script = system.write(site.folder .. "/frames.lua", WORKER .. FRAMES)
  return Child.start({ "build/lua5.4/static/c_host", script }, { env = site:env(env) })
end

local function in_nginx(site, env)
  return Nginx.start({ http = NGINX, env = site:env(env), log_level = "notice" })
end

local function in_luanti(site, env)
  local mod = MOD:format(system.read("bench/hosts/bodies.lua"))
  return luanti.start(site, { mods = { { "worker", mod } }, trusted = "worker", env = env })
end

local LUA, LUAJIT = "Hosts on Lua 5.4", "Hosts on LuaJIT"

local function host(heading, name, start)
  return { heading = heading, name = name, start = start }
end

return {
  host(LUA, "`worker:run()`", on_lua("worker:run()")),
  host(LUA, "cqueues", on_lua(CQUEUES)),
  host(LUA, "luv", on_lua(attach("luv", "nil") .. 'require("luv").run()')),
  host(LUA, "C host", in_c_host),
  host(LUAJIT, "`worker:run()`", in_server("luajit", "worker:run()")),
  host(LUAJIT, "nginx", in_nginx),
  host(LUAJIT, "Copas", in_server("luajit", attach("copas", "nil") .. 'require("copas").loop()')),
  host(LUAJIT, "Tarantool", in_server("tarantool", attach("tarantool", "nil"))),
  host(LUAJIT, "Neovim", in_server("neovim", attach("luv", "nil"))),
  host(LUAJIT, "Luanti", in_luanti),
}
