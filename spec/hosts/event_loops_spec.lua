local Child = require("spec.support.child")
local Site = require("spec.hosts.support.site")
local socket = require("socket")

describe("a worker on an event loop", function()
  local site, core
  Site.for_each_spec(function(...)
    site, core = ...
  end)

  local function start(source, env)
    local prologue = 'local worker = require("synapsys").new()\n'
    return site:keep(Child.lua(prologue .. source, { env = site:env(env) }))
  end

  -- Each counts the loop's turns in `turns`.
  local LOOPS = {
    luv = [[
      assert(require("synapsys.host.luv").attach(worker))
      while require("luv").run("once") do turns = turns + 1 end
    ]],
    cqueues = [[
      local queue = require("cqueues").new()
      assert(require("synapsys.host.cqueues").attach(worker, queue))
      while not queue:empty() do
        assert(queue:step())
        turns = turns + 1
      end
    ]],
  }

  for name, loop in pairs(LOOPS) do
    it("leaves " .. name .. " asleep between commands, and lets it end on a shutdown", function()
      local child = start([[
        local turns = 0
        worker:progressive("idle", function(ctx)
          local before = turns
          ctx:sleep("2.2s")
          print(turns - before)
          worker:shutdown()
        end)
      ]] .. loop)
      local turns = tonumber(site:run("idle")[1])
      assert.is_true(turns <= 4, turns .. " turns in two heartbeats")
      assert.equal(0, child:wait(), child:stderr())
      assert.equal("", child:complaints())
    end)

    it("does not keep " .. name .. " alive when it is disabled", function()
      local child = start("local turns = 0\n" .. loop, { SYNAPSYS_ENABLED = "false" })
      assert.equal(0, child:wait(), child:stderr())
    end)
  end

  it("turns cqueues' loop each time that a body gives way", function()
    start([[
      local turns = 0
      worker:progressive("polite", function(ctx)
        local before = turns
        for _ = 1, 10 do
          ctx:sleep(0)
          coroutine.yield()
        end
        print(turns - before)
      end)
    ]] .. LOOPS.cqueues)
    assert.is_true(tonumber(site:run("polite")[1]) >= 20)
  end)

  it("lets a body use cqueues sockets while its siblings run", function()
    local listener = site:keep(assert(socket.bind("127.0.0.1", 0)))
    start([[
      local turns = 0
      worker:progressive("read", function(ctx)
        local connection = require("cqueues.socket").connect("127.0.0.1", os.getenv("PORT"))
        ctx:defer(function()
          print(connection:read())
          connection:close()
        end)
        print(connection:read())
      end)
      worker:progressive("sibling", function() print("beside") end)
    ]] .. LOOPS.cqueues, { PORT = select(2, listener:getsockname()) })
    local run = core:start("read")
    listener:settimeout(20)
    local connection = site:keep(assert(listener:accept()))
    assert.same({ "beside" }, site:run("sibling"))
    connection:send("in the body\n")
    site:logs(run, "in the body")
    connection:send("in the cleanup\n")
    core:reaches("read", "idle")
    assert.same({ "in the body", "in the cleanup" }, core:messages(run))
  end)

  it("shuts down from outside cqueues' loop, and names a body that ignores the stop", function()
    local child = start([[
      local cqueues, began = require("cqueues"), false
      worker:endless("deaf", function()
        began = true
        cqueues.sleep(3600)
      end)
      local queue = cqueues.new()
      assert(require("synapsys.host.cqueues").attach(worker, queue))
      repeat assert(queue:step()) until began
      print(worker:shutdown("200ms"))
    ]])
    core:start("deaf")
    assert.equal(0, child:wait(), child:stderr())
    assert.matches("^nil\t[^\n]*still running at the end of the shutdown: 'deaf'", child:stdout())
  end)

  it("asks for a controller when attached to cqueues without one", function()
    local child = start('require("synapsys.host.cqueues").attach(worker)')
    assert.matches("attach needs a cqueues controller", child:prints("%[Synapsys%][^\n]*\n"))
  end)
end)
