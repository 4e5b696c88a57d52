-- Each example, started as its page says.
local Child = require("spec.support.child")
local Redis = require("spec.support.redis")
local Site = require("spec.hosts.support.site")
local client = require("spec.support.http_client")
local luanti = require("spec.hosts.support.luanti")
local programs = require("spec.hosts.support.programs")
local servers = require("spec.hosts.support.servers")
local socket = require("socket")
local system = require("spec.support.system")

-- Leaves two flames and a stone in a new world.
local ARSONIST = [[
  core.register_node("arsonist:flame", { groups = { fire = 1 } })
  core.register_node("arsonist:stone", {})
  local places = { flame = vector.new(-20, 3, 7), stone = vector.new(1, 1, 1) }
  local far_flame = vector.new(30, 40, -30)
  local low, high = vector.new(-32, 0, -32), vector.new(31, 47, 31)
  core.after(0, core.emerge_area, low, high, function(_, _, left)
    if left == 0 then
      core.set_node(places.flame, { name = "arsonist:flame" })
      core.set_node(far_flame, { name = "arsonist:flame" })
      core.set_node(places.stone, { name = "arsonist:stone" })
      core.log("action", "the world is ready")
    end
  end)
  core.register_on_shutdown(function()
    print("left: " .. core.get_node(places.flame).name .. " " .. core.get_node(places.stone).name)
  end)
]]

local USR = system.root .. "/build/tools/nginx/usr"

-- The example's files in the scratch folder, changed only in their port and their lock's place.
local function start_nginx_example(site, port)
  local config = system.read("examples/openresty/nginx.conf"):gsub(":8080;", ":" .. port .. ";")
  config =
    config:gsub("attach%(worker%)", ("attach(worker, { lock_dir = %q })"):format(site.folder))
  system.write(site.folder .. "/nginx.conf", config)
  system.write(site.folder .. "/orders.lua", system.read("examples/openresty/orders.lua"))

  local directives = system.shell("id -u") == "0\n" and "user root;" or ""
  for _, module in ipairs({ "ndk_http_module", "ngx_http_lua_module" }) do
    directives = ("%s load_module %s/lib/nginx/modules/%s.so;"):format(directives, USR, module)
  end
  local lua = system.root .. "/lua"
  local env = site:env({
    REDIS_PORT = site:keep(Redis.start()).port,
    LD_LIBRARY_PATH = system.shell("dirname " .. USR .. "/lib/*/libluajit*"):match("[^\n]+"),
    LUA_PATH = ("%s/?.lua;%s/?/init.lua;%s/share/lua/5.1/?.lua"):format(lua, lua, USR),
    LUA_CPATH = system.root .. "/build/luajit/?.so",
  })
  local words = {
    USR .. "/sbin/nginx",
    "-p",
    site.folder,
    "-c",
    "nginx.conf",
    "-e",
    "stderr",
    "-g",
    directives,
  }
  local nginx = Child.start(words, { env = env })
  site:keep({
    close = function()
      nginx:signal("TERM") -- a kill would leave its workers
      nginx:wait()
      nginx:close()
    end,
  })
  nginx:prints("start worker process")
  return nginx
end

describe("the example for", function()
  local site, core
  Site.for_each_spec(function(...)
    site, core = ...
  end)

  local function assert_ends_on(signal, child, name)
    child:signal(signal)
    assert.equal(0, child:wait(), child:stderr())
    assert.equal("idle", core:process(name).currentState)
    assert.is_not.matches("%[Synapsys%]", child:complaints())
  end

  it("OpenResty fulfils orders from Redis", function()
    local port = system.free_port()
    local nginx = start_nginx_example(site, port)
    local run = core:start("fulfil")
    assert.equal(200, (client.request("GET", "http://127.0.0.1:" .. port .. "/order?item=cake")))
    site:logs(run, "fulfilled")
    assert_ends_on("QUIT", nginx, "fulfil")
    assert.same({ "fulfilled cake" }, core:messages(run))
    assert.matches("queued cake", nginx:stderr())
  end)

  it("Luanti clears the world's hazards", function()
    local server = luanti.start(site, {
      mods = {
        { "arsonist", ARSONIST },
        { "chores", system.read("examples/luanti/chores/init.lua") },
      },
      trusted = "chores",
      settings = "chores_radius = 32",
    })
    server:prints("the world is ready")
    local lines = site:run("clear_hazards")
    assert.same({ "strip 4 of 4 is done", "cleared 2 nodes" }, { lines[4], lines[5] })
    assert_ends_on("TERM", server, "clear_hazards")
    assert.matches("left: air arsonist:stone", server:stdout())
  end)

  it("luv reports a folder's changes", function()
    local words = { system.lua, "examples/luv/watch.lua", site.folder }
    local child = site:keep(Child.start(words, { env = site:env() }))
    local run = core:start("report_changes")
    site:logs(run, "watching")
    system.write(site.folder .. "/photo.png", "")
    site:logs(run, "changed: photo.png")
    assert_ends_on("INT", child, "report_changes")
  end)

  it("cqueues listens only while its process runs", function()
    local port = system.free_port()
    local words = { system.lua, "examples/cqueues/greeter.lua", port }
    local child = site:keep(Child.start(words, { env = site:env() }))
    for round = 1, 2 do
      site:logs(core:start("greet"), "listening")
      assert.equal("hello", site:keep(assert(socket.connect("127.0.0.1", port))):receive())
      if round == 1 then
        core:stop("greet")
        core:reaches("greet", "idle")
        assert.is_false(system.is_listening(port))
      end
    end
    assert_ends_on("INT", child, "greet")
  end)

  it("Copas checks its own echo server", function()
    local child = servers.start(site, "luajit", { "examples/copas/echo.lua", system.free_port() })
    assert.same({ "it echoed one, two, three" }, site:run("check"))
    site:run("quit")
    assert.equal(0, child:wait(), child:stderr())
    assert.equal("", child:complaints())
  end)

  it("Tarantool removes expired sessions", function()
    local child =
      servers.start(site, "tarantool", { "examples/tarantool/sessions.lua", site.folder })
    site:run("seed")
    assert.same({ "removed 200 sessions, and 50 are left" }, site:run("expire"))
    assert_ends_on("INT", child, "expire")
    assert.matches("worker 'sessions' has shut down", child:stderr())
  end)

  it("Neovim lists its buffers' TODO lines", function()
    local notes = system.write(site.folder .. "/notes.txt", "done\nTODO: tea\n")
    servers.start(site, "neovim", { "-c", "luafile examples/neovim/todo.lua", notes })
    assert.same({ "notes.txt:2: TODO: tea" }, site:run("list_todos"))
  end)

  it("HAProxy asks its own front end", function()
    local child = servers.start(site, "haproxy", { "-f", "haproxy.cfg" }, {
      cwd = system.root .. "/examples/haproxy",
      env = { PORT = system.free_port() },
    })
    assert.same({ "the front end says HTTP/1.1 200 OK" }, site:run("check_front_end"))
    assert_ends_on("USR1", child, "check_front_end")
    assert.matches("worker 'edge' has shut down", child:stderr())
  end)

  it("a C host runs processes between its frames", function()
    local words = { programs.path("c_host"), "examples/c_host/game.lua" }
    local child = site:keep(Child.start(words, { env = programs.env(site) }))
    local watching = core:start("watch_frame_rate")
    assert.same({ "the crowd is now 10000" }, site:run("spawn_crowd"))
    assert.is_true(tonumber(site:logs(watching, "(%d+) frames a second")) > 0)
    assert_ends_on("INT", child, "watch_frame_rate")
  end)
end)
