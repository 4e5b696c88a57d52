local Scene = require("spec.faults.support.scene")
local procfs = require("spec.support.procfs")
local wait = require("spec.support.wait")

describe("a worker whose resolver", function()
  local scene = Scene.for_each_spec()

  local function work_while_dns(state, options)
    options = options or {}
    options.core_url = (scene.gateway or scene:serve(scene.keys.public)):url("core.test")
    scene:add_host().shim:dns(state)
    return scene:work(options)
  end

  local function recovers(host, cause)
    host:logs("restored")
    scene:has_every_line(scene:run("count"))
    host:logged_only(Scene.outage(cause), Scene.RESTORED)
  end

  it("knows no such name says so once, and recovers", function()
    local host = work_while_dns("fails")
    host:awaits(4, "lookup")
    host.shim:dns("works")
    recovers(host, "DNS failure.*core.test")
    host:shuts_down()
  end)

  it("hangs says so once, starts few threads however long that lasts, and recovers", function()
    local host = work_while_dns("hangs", { connect_timeout = 1 })
    host:logs(Scene.outage("DNS failure"))
    wait.till("beats to stop starting lookups", function()
      return host:call("status").last_error:find("earlier lookups")
    end)
    host:has_few_threads(2, 4)
    host.shim:dns("works")
    recovers(host, "DNS failure")
    wait.till("the lookups' threads to end", function()
      return host:threads() == 2
    end)
    host:shuts_down()
  end)

  it("takes longer than connect_timeout still connects", function()
    local host = work_while_dns("is-slow", { connect_timeout = 1 })
    recovers(host, "DNS failure")
    host:shuts_down()
  end)

  it("hangs shuts down on time", function()
    local host = work_while_dns("hangs")
    wait.till("a lookup", function()
      return host:events("lookup")[1]
    end)
    host:shuts_down()
  end)

  it("hangs holds up neither lua_close nor exit", function()
    for _, close_state in ipairs({ true, false }) do
      local host = work_while_dns("hangs", { connect_timeout = 0.2 })
      host:logs(Scene.outage("DNS failure"))
      assert.is_true(host:threads() > 2)
      host:exits(close_state)
    end
  end)

  it("answers only after the shutdown leaves no thread or descriptor behind", function()
    local host = scene:add_host()
    local descriptors = procfs.descriptors(host.pid)
    host.shim:dns("hangs")
    scene:work({ core_url = scene:serve():url("core.test"), connect_timeout = 0.2 })
    host:logs(Scene.outage("DNS failure"))
    host:keeps_budget("shutdown")
    host.shim:dns("works")
    wait.till("the lookups to be cleaned up", function()
      return host:threads() == 1 and procfs.descriptors(host.pid) <= descriptors
    end)
    host:exits(true)
  end)

  it("hangs fails fast when told to", function()
    local _, outcome = work_while_dns("hangs", { connect_timeout = 0.2, fail_fast = true })
    assert.matches("Core is not available %(DNS failure", outcome.problem)
  end)
end)
