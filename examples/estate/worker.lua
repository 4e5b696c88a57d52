-- Three jobs that block, moved onto one worker, where they run at once and can each be stopped.
-- From this folder: SHOP=/some/folder synapsys dev worker.lua
-- The jobs work on SHOP/orders.csv (lines of id,customer,cents), SHOP/uploads and SHOP/backups.
local synapsys = require("synapsys")

local SHOP = os.getenv("SHOP") or error("set SHOP to the shop's folder", 0)

local worker = synapsys.new({ worker_name = "estate" })

-- Was: 0 2 * * *  sh backup.sh /srv/shop
worker:progressive("backup", synapsys.command({ "sh", "backup.sh", SHOP }), { timeout = "1h" })

-- Was: 0 3 * * *  lua5.4 prune.lua --days 30 /srv/shop/backups
worker:progressive("prune", synapsys.script("prune.lua", "--days", "30", SHOP .. "/backups"))

-- Its driver blocks, for as long as another program holds the database.
worker:progressive(
  "load",
  synapsys.isolated("load_orders", SHOP .. "/orders.csv", SHOP .. "/shop.db")
)

assert(worker:run())
