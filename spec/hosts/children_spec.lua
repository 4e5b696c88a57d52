-- Child processes in hosts that reap children, own SIGCHLD, or keep their scripts in a sandbox.
local Child = require("spec.support.child")
local Nginx = require("spec.support.nginx")
local Site = require("spec.hosts.support.site")
local luanti = require("spec.hosts.support.luanti")
local procfs = require("spec.support.procfs")
local support = require("spec.children.support")
local system = require("spec.support.system")

local STUBBORN = [[trap '' TERM; sleep 60 & echo pid $!; wait]]

local WORKER = ([[
  local synapsys = require("synapsys")
  local worker = synapsys.new()
  package.path = os.getenv("SCRATCH") .. "/?.lua;" .. package.path
  worker:progressive("endings", function(ctx)
    assert(ctx:map({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }, function(status)
      return select(3, ctx:exec({ "sh", "-c", "exit $0", status })).status == status or nil, "lost"
    end))
    print((select(2, ctx:exec({ "sh", "-c", "kill -9 $$" }))))
    os.execute("echo from the shell")
    synapsys.script(os.getenv("SCRATCH") .. "/script.lua", "argument")(ctx)
    print(synapsys.isolated("double", 21)(ctx))
  end)
  worker:endless("stubborn", synapsys.command({ "sh", "-c", %q }), { grace = "50ms" })
]]):format(STUBBORN)

-- Its own children must go on being reaped by its own handler.
local LUV = [[
  local uv = require("luv")
  local function spawn_own()
    uv.spawn("sh", { args = { "-c", "sleep 0.02; exit 4" } }, function(status)
      io.stderr:write(status == 4 and "" or "the host lost a status\n")
      spawn_own()
    end)
  end
  spawn_own()
  assert(require("synapsys.host.luv").attach(worker))
  uv.run()
]]

local CQUEUES = [[
  local queue, signal = require("cqueues").new(), require("cqueues.signal")
  signal.block(signal.SIGCHLD, signal.SIGTERM)
  assert(require("synapsys.host.cqueues").attach(worker, queue))
  assert(queue:loop())
]]

local THREADED = [[
  local uv, threads = require("luv"), {}
  for index = 1, 32 do
    threads[index] = uv.new_thread(function()
      while true do io.tmpfile():close() require("luv").sleep(5) end
    end)
  end
  assert(worker:run())
]]

local NGINX = [[
  init_worker_by_lua_block {
    local worker = dofile(os.getenv("SCRATCH") .. "/worker.lua")
    assert(require("synapsys.host.openresty").attach(worker, { lock_dir = "@FOLDER@" }))
  }
  exit_worker_by_lua_block { require("synapsys.host.openresty").exit() }
]]

local function lua_host(source)
  return function(site)
    local child = site:keep(Child.lua(WORKER .. source, { env = site:env() }))
    return child.pid, function()
      return child:complaints()
    end
  end
end

local HOSTS = {
  luv = lua_host(LUV),
  cqueues = lua_host(CQUEUES),
  ["a program with many threads"] = lua_host(THREADED),
  OpenResty = function(site)
    system.write(site.folder .. "/worker.lua", WORKER .. "return worker")
    local nginx = site:keep(Nginx.start({ http = NGINX, env = site:env() }))
    return nginx:worker_pids()[1], function()
      return nginx:error_log()
    end
  end,
}

for name, start in pairs(HOSTS) do
  describe("the children of a worker in " .. name, function()
    local site, pid, complaints

    lazy_setup(function()
      site = Site.new()
      system.write(site.folder .. "/script.lua", "print(...)")
      system.write(
        site.folder .. "/double.lua",
        "return function(c, n) c:sleep(0) return 2 * n end"
      )
      pid, complaints = start(site)
    end)
    lazy_teardown(function()
      site:close()
    end)

    it("have their exact endings, and leave the host's signals alone", function()
      site.core:reaches("endings", "idle")
      local function handling()
        return { procfs.field(pid, "SigCgt"), procfs.field(pid, "SigIgn") }
      end
      local before = handling()
      assert.same(
        { "sh was ended by signal 9 (SIGKILL)", "from the shell", "argument", "42" },
        site:run("endings")
      )
      assert.same(before, handling())
    end)

    it("are killed after a stop, with nothing in the host's log", function()
      local grandchild = site:logs(site.core:start("stubborn"), "pid (%d+)")
      site.core:stop("stubborn")
      site.core:reaches("stubborn", "idle")
      assert.is_false(support.is_alive(grandchild))
      assert.equal("", complaints())
    end)

    it("die with the host", function()
      local grandchild = site:logs(site.core:start("stubborn"), "pid (%d+)")
      system.shell("kill -9 " .. pid)
      support.await_death(grandchild)
    end)
  end)
end

describe("the children of a worker in Luanti", function()
  local MOD = [[{
      commands = {
        greet = {
          "sh", "-c", 'echo "$WORD from $PWD$SYNAPSYS_CORE_TOKEN_FILE"',
          cwd = "/", env = { WORD = "hi" },
        },
        save = { "cat", stdin = "saved", stdout = { file = os.getenv("SCRATCH") .. "/saved" } },
        stubborn = { "sh", "-c", %q },
      },
    })
    local scratch = os.getenv("SCRATCH")
    synapsys.worker:progressive("named", function(ctx)
      assert(ctx:exec({ "greet" }))
      print(assert(ctx:exec({ "greet" }, { stdout = "return" })).stdout)
      assert(ctx:exec({ "save" }))
    end)
    synapsys.worker:progressive("refused", function(ctx)
      for _, call in ipairs({
        { { "touch", scratch .. "/made" } },
        { { "true" } },
        { { "greet", "more" } },
        { { "greet" }, { env = { WORD = "bye" } } },
        { { "greet" }, { cwd = scratch } },
        { { "greet" }, { stdin = "text" } },
        { { "greet" }, { stdout = { file = scratch .. "/made" } } },
        { { "greet" }, { stderr = { file = scratch .. "/made" } } },
      }) do
        print(select(2, ctx:exec(call[1], call[2])))
      end
    end)
    synapsys.worker:endless("stubborn", synapsys.command({ "stubborn" }), { grace = "50ms" })
    assert(synapsys.attach(synapsys.worker))
  ]]
  local site

  lazy_setup(function()
    site = Site.new()
    local mods = { { "mine", luanti.TRUSTED_LOAD .. MOD:format(STUBBORN) } }
    luanti.start(site, { mods = mods, trusted = "mine" })
  end)
  lazy_teardown(function()
    site:close()
  end)

  it("are the commands that the load named", function()
    assert.same({ "hi from /", "hi from /" }, site:run("named"))
    assert.equal("saved", system.read(site.folder .. "/saved"))
  end)

  it("are nothing else", function()
    local lines = site:run("refused")
    assert.equal(8, #lines)
    for _, line in ipairs(lines) do
      assert.matches("^cannot run %a+: in Luanti give only a name from the option commands", line)
    end
    assert.is_nil(system.read(site.folder .. "/made"))
  end)

  it("are killed after a stop", function()
    local grandchild = site:logs(site.core:start("stubborn"), "pid (%d+)")
    site.core:stop("stubborn")
    site.core:reaches("stubborn", "idle")
    assert.is_false(support.is_alive(grandchild))
  end)
end)
