local Site = require("spec.hosts.support.site")
local openresty = require("spec.hosts.support.openresty")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

describe("a new owner among nginx's workers", function()
  local site, core
  Site.for_each_spec(function(...)
    site, core = ...
  end)

  -- Reloads beside a body that ignores the stop, and waits for a new owner to run another.
  local function reload_beside(name)
    local nginx = openresty.start(site, { env = { SYNAPSYS_SHUTDOWN_TIMEOUT = "1s" } })
    local run = core:start(name)
    core:reaches(name, "running")
    nginx:reload()
    openresty.await_log(nginx, "still running at the end of the shutdown: '" .. name)
    local old = select(2, openresty.journal(site))[1]
    assert.is_not.equal(old, tonumber(site:run("pid")[1]))
    return nginx, old, run
  end

  local function assert_held_back(name)
    site:beats(name, 2)
    local process = core:process(name)
    assert.equal("stopping", process.currentState)
    assert.is_true(process.ackToken < process.desiredToken)
    assert.same({ "began" }, (openresty.journal(site)))
  end

  it("takes over beside a body that ignores the stop, and holds back only that process", function()
    local nginx, _, run = reload_beside("deaf")
    assert.same(
      { "stopping", run },
      { core:process("deaf").currentState, core:process("deaf").runId }
    )
    core:start("deaf")
    assert_held_back("deaf")

    local second = tonumber(site:run("pid")[1])
    nginx:reload()
    wait.till("a third owner", function()
      return not system.read("/proc/" .. second .. "/status")
    end)
    site:run("pid")
    assert_held_back("deaf")

    system.write(site.folder .. "/deaf", "")
    assert.same({ "began", "ended", "began", "ended" }, (openresty.await_events(site, 4)))
    wait.till("the old workers to exit", function()
      return #nginx:worker_pids() == 1
    end)
    assert.is_not.matches("%.held", (system.shell("ls " .. system.quote(site.folder) .. "/*/")))
  end)

  it("holds that process back from a second nginx too", function()
    local first = openresty.start(site, { env = { SYNAPSYS_SHUTDOWN_TIMEOUT = "1s" } })
    core:start("deaf")
    core:reaches("deaf", "running")
    local second = openresty.start(site)
    first:signal("QUIT")
    openresty.await_log(first, "still running at the end of the shutdown")
    assert.same(second:worker_pids(), { tonumber(site:run("pid")[1]) })
    core:start("deaf")
    assert_held_back("deaf")
  end)

  for name, state in pairs({ deaf = "idle", deaf_and_failing = "failed" }) do
    it("reports " .. state .. " when such a body ends so", function()
      reload_beside(name)
      system.write(site.folder .. "/deaf", "")
      core:reaches(name, state)
    end)
  end

  it("reports such a body as failed if its nginx worker is killed", function()
    local _, old = reload_beside("deaf")
    system.shell("kill -s KILL " .. old)
    core:reaches("deaf", "failed")
  end)
end)
