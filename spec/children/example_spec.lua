local DBI = require("DBI")
local Rig = require("spec.sdk.rig")
local support = require("spec.children.support")
local system = require("spec.support.system")

describe("the example estate", function()
  local scratch = support.scratch(before_each, after_each)

  it("backs up and prunes while its load is blocked, and then loads", function()
    local shop = scratch.folder
    system.shell(
      "cd " .. shop .. " && mkdir uploads backups && touch -t 200101010000 backups/a.tar.gz"
    )
    scratch.write("uploads/logo.svg", "<svg/>")
    scratch.write("orders.csv", "1,Ada,1200\r\n2,Ben,350\r\n")
    local rival = assert(DBI.Connect("SQLite3", shop .. "/shop.db"))
    local statement = assert(rival:prepare("CREATE TABLE holds_the_lock (x)"))
    assert(statement:execute())
    statement:close()

    local rig = Rig.core()
    rig.shell = ('cd examples/estate && SHOP=%s exec "$1" worker.lua'):format(shop)
    rig:launch("")
    rig:answer(
      { "backup", "running", 1, 1 },
      { "prune", "running", 1, 2 },
      { "load", "running", 1, 3 }
    )
    rig:reaches("backup", "idle", 1)
    rig:reaches("prune", "idle", 1)
    rig:till("the load to wait", function()
      return rig:messages(3)[1]
    end)
    assert.equal("running", rig:beat().of.load.state)
    assert.same({ "removing a.tar.gz", "1 older than 30 days" }, rig:messages(2))
    assert.matches("uploads/logo.svg", system.shell("tar -tzf " .. shop .. "/backups/*"))

    rival:close()
    rig:reaches("load", "idle", 1)
    assert.same({ "waiting for the database", "loaded 2 orders" }, rig:messages(3))
  end)
end)
