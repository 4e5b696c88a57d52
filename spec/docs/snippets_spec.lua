local Child = require("spec.support.child")
local LocalCore = require("spec.support.local_core")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

describe("the manual's examples", function()
  local folder, started

  local function start(words, options)
    started[#started + 1] = Child.start(words, options)
    return started[#started]
  end

  local function passes_under_busted(cwd, file)
    local busted = system.shell("command -v busted"):match("[^\n]+")
    local child = start({ system.lua, busted, "--ignore-lua", file }, { cwd = cwd })
    assert.equal(0, child:wait(), child:stdout() .. child:stderr())
    assert.matches("[1-9]%d* success", child:stdout())
  end

  -- Saves the page's block that has this line under that name.
  local function save(page, line, name)
    for block in system.read(page):gmatch("```%l+\n(.-)```") do
      if block:find(line, 1, true) then
        return system.write(folder .. "/" .. name, block)
      end
    end
    error(page .. " has no block with " .. line)
  end

  local function start_core()
    started[#started + 1] = LocalCore.new()
    return started[#started]
  end

  local function start_readme_worker(core)
    local make_script = system.read("README.md"):match("\n(echo [^\n]*>prune.lua)")
    system.shell(("cd %s && %s"):format(system.quote(folder), make_script))
    return start({ system.lua, save("README.md", "-- worker.lua", "worker.lua") }, {
      cwd = folder,
      env = {
        SYNAPSYS_CORE_URL = core.url,
        SYNAPSYS_CORE_TOKEN = core.token,
        SYNAPSYS_HEARTBEAT_INTERVAL = "1s",
      },
    })
  end

  local function terminate(worker)
    worker:signal("TERM")
    assert.equal(0, worker:wait())
  end

  before_each(function()
    folder, started = system.temp_folder(), {}
  end)
  after_each(function()
    for _, process in ipairs(started) do
      process:close()
    end
    system.remove(folder)
  end)

  it("run the README's command, script and coroutine side by side", function()
    local core = start_core()
    local worker = start_readme_worker(core)
    local sweep, disk, prune = core:start("sweep"), core:start("disk"), core:start("prune")
    core:reaches("prune", "idle")
    wait.till("a line from the other two", function()
      return core:messages(sweep)[1] == "sweeping"
        and table.concat(core:messages(disk)):find("%d%%")
    end)
    assert.same({ "pruning\t--days\t30" }, core:messages(prune))
    core:reaches("sweep", "running")
    terminate(worker)
    core:reaches("sweep", "idle")
  end)

  it("start an endless job after a deploy, whether or not the worker is up yet", function()
    local core = start_core()
    local script = save("docs/deploying.md", "# Usage: start-jobs", "start-jobs")
    for _ = 1, 2 do -- Core has never heard of the process, and then it has
      local deploy = start(
        { "sh", script, "shop", "sweep" },
        { env = { SYNAPSYS_CORE_URL = core.url } }
      )
      local worker = start_readme_worker(core)
      assert.equal(0, deploy:wait(), deploy:stderr())
      core:reaches("sweep", "running")
      terminate(worker)
      core:reaches("sweep", "idle")
    end
  end)

  it("include specs that pass under busted", function()
    passes_under_busted(folder, save("docs/testing.md", "-- backup_spec.lua", "backup_spec.lua"))
    passes_under_busted(system.root .. "/examples/testing", "reminders_spec.lua")
    passes_under_busted(system.root .. "/examples/sync", "catalogue_spec.lua")
  end)
end)
