local LocalCore = require("spec.support.local_core")
local Site = require("spec.hosts.support.site")
local native = require("synapsys.native")
local openresty = require("spec.hosts.support.openresty")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

describe("the owner among nginx's workers", function()
  local site, core
  Site.for_each_spec(function(...)
    site, core = ...
  end)

  -- Something that must not happen gets many elections in which to happen.
  local function throughout_elections(check)
    local deadline = native.now() + 0.6
    repeat
      check()
    until native.now() > deadline
  end

  local function assert_only_owner(nginx, pid)
    throughout_elections(function()
      for _, owner in ipairs(openresty.owners(nginx)) do
        assert.equal(pid, owner)
      end
      assert.equal(204, nginx:get("/spec-ready"))
    end)
  end

  it("is exactly one of eight, and is replaced if it is killed", function()
    local nginx = openresty.start(site, { workers = 8 })
    local first = tonumber(site:run("pid")[1])
    assert.same({ first }, openresty.owners(nginx))
    assert_only_owner(nginx, first)

    system.shell("kill -s KILL " .. first)
    local second = tonumber(site:run("pid")[1])
    assert.is_not.equal(first, second)
    assert.same({ second }, openresty.owners(nginx))
  end)

  it("hands over on a reload only after its runs and its final beat", function()
    local nginx = openresty.start(site, { workers = 3 })
    local first = core:start("tidy")
    core:reaches("tidy", "running")
    nginx:reload()
    local _, pids = openresty.await_events(site, 2)
    core:start("tidy")
    assert_only_owner(nginx, pids[1])

    system.write(site.folder .. "/tidy", "")
    local events, later_pids = openresty.await_events(site, 4)
    assert.same({ "began", "stopping", "ended", "began" }, events)
    assert.is_not.equal(pids[1], later_pids[4])
    assert.same({ "running", "tidied" }, core:messages(first))
    wait.till("the old workers to exit", function()
      return #nginx:worker_pids() == 3
    end)
    assert.equal("", nginx:error_log())
  end)

  it("keeps out its successor even if the reload changes core_url", function()
    local nginx = openresty.start(site)
    core:start("tidy")
    core:reaches("tidy", "running")
    local moved = site:keep(LocalCore.new({ token = core.token }))
    nginx:reload({ main = "env SYNAPSYS_CORE_URL=" .. moved.url .. ";" })
    assert_only_owner(nginx, select(2, openresty.await_events(site, 2))[1])
    assert.is_nil(moved:process("tidy"))
    system.write(site.folder .. "/tidy", "")
    moved:reaches("tidy", "idle")
  end)

  it("keeps out a second nginx of the same name and Core, but not one of another Core", function()
    local first = openresty.start(site)
    local owner = tonumber(site:run("pid")[1])
    local second = openresty.start(site)
    openresty.await_log(second, "another nginx on this machine has the same worker_name")
    assert.same({ { owner }, {} }, { openresty.owners(first), openresty.owners(second) })

    local other = site:keep(LocalCore.new())
    openresty.start(
      site,
      { env = { SYNAPSYS_CORE_URL = other.url, SYNAPSYS_CORE_TOKEN = other.token } }
    )
    other:reaches("pid", "idle")

    first:signal("QUIT")
    first:wait()
    assert.same(second:worker_pids(), { tonumber(site:run("pid")[1]) })
  end)

  it("locks the file anew if a cleaner removes it", function()
    local nginx = openresty.start(site)
    core:start("tidy")
    core:reaches("tidy", "running")
    local locks = system.quote(site.folder) .. "/synapsys-*"
    system.shell("rm -r " .. locks)
    wait.till("a new lock file", function()
      return select(2, system.shell("ls " .. locks .. "/*.lock")) == 0
    end)
    nginx:reload()
    assert_only_owner(nginx, select(2, openresty.await_events(site, 2))[1])
  end)

  it("shares its status with the other nginx workers", function()
    local nginx = openresty.start(site, {
      workers = 3,
      watch = [[
        local status = worker:status()
        local tidy = status.processes.tidy
        return status.connection .. " " .. tidy.state .. " " .. tostring(tidy.run_id)
      ]],
    })
    local function all_say(text)
      wait.till("every nginx worker to say " .. text, function()
        local agreed = 0
        for _, pid in ipairs(nginx:worker_pids()) do
          agreed = agreed + (system.read(site.folder .. "/seen." .. pid) == text and 1 or 0)
        end
        return agreed == 3
      end)
    end
    all_say("connected idle nil")
    local run = core:start("tidy")
    all_say("connected running " .. run)
    core:stop("tidy")
    all_say("connected stopping " .. run)
    system.write(site.folder .. "/tidy", "")
    all_say("connected idle " .. run)
    core:close()
    all_say("disconnected idle " .. run)
  end)

  it("ends on QUIT with a clean log, as soon as its runs have", function()
    system.write(site.folder .. "/tidy", "")
    local env = { SYNAPSYS_SHUTDOWN_TIMEOUT = "1h" }
    local nginx = openresty.start(site, { workers = 3, env = env })
    local run = core:start("tidy")
    core:start("spin")
    core:reaches("spin", "running")
    nginx:signal("QUIT")
    assert.equal(0, nginx:wait())
    assert.same({ "running", "tidied" }, core:messages(run))
    assert.equal("idle", core:process("spin").currentState)
    assert.equal("", nginx:error_log())
  end)

  it("sends the final beat at once on TERM, with its runs as failed", function()
    local nginx = openresty.start(site, { workers = 2, env = { SYNAPSYS_SHUTDOWN_TIMEOUT = "1h" } })
    local run = core:start("tidy")
    core:reaches("tidy", "running")
    nginx:signal("TERM")
    assert.equal(0, nginx:wait())
    assert.equal("failed", core:process("tidy").currentState)
    assert.matches("nginx exited before it could end or clean up", site:log(run))
    assert.is_not.matches("%[alert%]", nginx:error_log())
  end)
end)
