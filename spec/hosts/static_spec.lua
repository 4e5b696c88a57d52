local Child = require("spec.support.child")
local Site = require("spec.hosts.support.site")
local programs = require("spec.hosts.support.programs")
local system = require("spec.support.system")

describe("a C program that links the static library", function()
  local site, core

  Site.for_each_spec(function(...)
    site, core = ...
  end)

  local function start(threads, rounds, source, env)
    local script =
      system.write(site.folder .. "/script.lua", "local thread, round = ...\n" .. source)
    local words = { programs.path("states"), threads, rounds, script }
    return site:keep(Child.start(words, { env = programs.env(site, env) }))
  end

  it("sees none of its inner names", function()
    local names = system.shell("nm -g --defined-only " .. programs.path("libsynapsys.a"))
    local list = {}
    for name in names:gmatch("%x %u ([%w_]+)\n") do
      list[#list + 1] = name
    end
    assert.same({ "luaopen_synapsys_native", "synapsys_interpret", "synapsys_preload" }, list)
  end)

  it("is its own interpreter, so that children need no Lua and no file of the SDK's", function()
    local function file(name, source)
      return system.write(site.folder .. "/" .. name .. ".lua", source)
    end
    file("double", "return function(ctx, n) ctx:sleep(0) print(n * 2) return n * 2 end")
    file("report", 'print(..., require("synapsys").current() ~= nil) error("no data")')
    local game = file(
      "game",
      [[
      local synapsys = require("synapsys")
      local worker = synapsys.new({ interpreter = program })
      worker:progressive("double", function(ctx)
        print(synapsys.isolated("double", 21)(ctx) + 1)
      end)
      worker:progressive("report", synapsys.script("report.lua", "today"))
      assert(worker:start())
      function update() worker:step() end
    ]]
    )
    local env = programs.env(site)
    env.LUA_PATH = "./?.lua"
    site:keep(Child.start({ programs.path("c_host"), game }, { env = env, cwd = site.folder }))
    assert.same({ "42", "43" }, site:run("double"))

    local run = core:start("report")
    core:reaches("report", "failed")
    site:logs(run, "report.lua:1: no data\nstack traceback:")
    assert.equal("today\ttrue", core:messages(run)[1])
  end)

  it("runs a worker in each of several states, on several threads", function()
    local child = start(
      4,
      1,
      [[
      local worker = require("synapsys").new({ worker_name = "thread" .. thread })
      worker:endless("count", function(ctx)
        for line = 1, 200 do
          print(thread .. " " .. line)
          ctx:sleep(0)
        end
        ctx:defer(function() worker:shutdown() end)
        ctx:sleep("1h")
      end)
      assert(worker:run())
    ]]
    )
    local runs = {}
    for thread = 1, 4 do
      runs[thread] = core:start("count", "thread" .. thread)
    end
    for thread, run in ipairs(runs) do
      site:logs(run, " 200")
      local expected = {}
      for line = 1, 200 do
        expected[line] = thread .. " " .. line
      end
      assert.same(expected, core:messages(run))
      core:stop("count", "thread" .. thread)
    end
    assert.equal(0, child:wait(), child:stderr())
  end)

  it("can close a state at any moment, and is left with no thread or descriptor", function()
    local eager = site:keep(Child.start({ system.lua, "spec/hosts/programs/eager_core.lua" }))
    -- The timeouts are an hour, so a close that waited for anything would never end.
    local child = start(
      3,
      60,
      [[
      local native, silent = require("synapsys.native"), os.getenv("SILENT_URL")
      local worker = require("synapsys").new({
        core_url = round % 4 == 0 and silent or nil,
        request_timeout = "1h",
        shutdown_timeout = "1h",
        returns = require("synapsys.cheetah").client({
          url = silent, client_id = "c", request_timeout = "1h",
        }),
      })
      worker:endless("request", function(ctx)
        io.write("began\n")
        ctx:request({ url = silent, timeout = "1h" })
      end)
      worker:endless("deaf", function(ctx) ctx:shield(ctx.sleep, ctx, "1h") end)
      worker:endless("quit", function(ctx)
        ctx:sleep("5ms")
        return round % 3 == 0 and worker:shutdown()
      end)
      assert(worker:start())
      local moment = native.now() + (round * 7 + thread) % 20 / 1000
      repeat
        worker:step()
        native.sleep(0.0002)
      until native.now() > moment
    ]],
      { SYNAPSYS_CORE_URL = eager:prints("(http://%S+)\n") }
    )
    assert.equal(0, child:wait(60), child:stderr())
    assert.equal("", (child:complaints():gsub("%[Synapsys%] a [%a ]+ ended with .-\n", "")))
    assert.matches("began", child:stdout())
  end)

  it("gets a clear error from a worker that it inherits through fork", function()
    local child = start(
      1,
      1,
      [[
      local synapsys, began = require("synapsys"), false
      local worker = synapsys.new()
      worker:endless("chatter", function(ctx)
        began = true
        ctx:defer(function() print("cleaned up in the parent") end)
        while true do
          ctx:log("debug", "so that the heartbeat's thread is busy too")
          ctx:sleep("1ms")
        end
      end)
      assert(worker:start())
      repeat worker:step() until began
      for _ = 1, 20 do
        worker:step()
        local pid = fork()
        if pid == 0 then
          print(worker:step())
          print(worker:status())
          print(worker:shutdown())
          local own = synapsys.new({ worker_name = "child", fail_fast = true })
          assert(own:start())
          assert(own:shutdown())
          os.exit(0, true)
        end
        assert(wait(pid) == 0)
      end
      assert(worker:shutdown())
    ]]
    )
    local run = core:start("chatter")
    assert.equal(0, child:wait(), child:stderr())
    local _, errors =
      child:stdout():gsub("nil\t%[Synapsys%] this worker was started before a fork", "")
    assert.equal(60, errors)
    assert.matches("cleaned up in the parent$", site:log(run))
    assert.equal("idle", core:process("chatter").currentState)
  end)
end)
