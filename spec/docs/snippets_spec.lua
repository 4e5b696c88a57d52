local Child = require("spec.support.child")
local LocalCore = require("spec.support.local_core")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

describe("the README's Lua", function()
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

  -- By the file name in a snippet's first line.
  local checks = {
    ["worker.lua"] = function()
      local core = LocalCore.new()
      started[#started + 1] = core
      local worker = start({ system.lua, "worker.lua" }, {
        cwd = folder,
        env = {
          SYNAPSYS_CORE_URL = core.url,
          SYNAPSYS_CORE_TOKEN = core.token,
          SYNAPSYS_HEARTBEAT_INTERVAL = "1s",
        },
      })
      local report, sweep = core:start("report"), core:start("sweep")
      core:reaches("report", "idle")
      wait.till("the sweep's line", function()
        return core:messages(sweep)[1] == "sweeping"
      end)
      assert.same({ "12 orders today" }, core:messages(report))
      worker:signal("TERM")
      assert.equal(0, worker:wait())
      core:reaches("sweep", "idle")
    end,
    ["backup_spec.lua"] = function()
      passes_under_busted(folder, "backup_spec.lua")
    end,
  }

  before_each(function()
    folder, started = system.temp_folder(), {}
  end)
  after_each(function()
    for _, process in ipairs(started) do
      process:close()
    end
    system.remove(folder)
  end)

  it("runs as written, every snippet of it", function()
    local count = 0
    for snippet in system.read("README.md"):gmatch("```lua\n(.-)```") do
      local name = snippet:match("^%-%- (%S+)\n")
      system.write(
        folder .. "/" .. assert(checks[name] and name, "no check for:\n" .. snippet),
        snippet
      )
      checks[name]()
      count = count + 1
    end
    assert.equal(2, count)
  end)

  it("is joined by example specs that pass", function()
    passes_under_busted(system.root .. "/examples/testing", "reminders_spec.lua")
    passes_under_busted(system.root .. "/examples/sync", "catalogue_spec.lua")
  end)
end)
