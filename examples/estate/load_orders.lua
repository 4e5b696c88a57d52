-- Loads a CSV file into SQLite in one transaction, so a stop loads nothing.
local DBI = require("DBI")

local SCHEMA = "CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer, cents)"

local function execute(database, sql)
  local statement = assert(database:prepare(sql))
  local done, problem = statement:execute()
  statement:close()
  assert(done, problem)
end

return function(ctx, csv_path, database_path)
  local database = assert(DBI.Connect("SQLite3", database_path))
  ctx:defer(function()
    database:close() -- and with it goes an unfinished transaction
  end)
  execute(database, "PRAGMA busy_timeout = 600000")
  print("waiting for the database")
  execute(database, SCHEMA)

  local insert, count = assert(database:prepare("REPLACE INTO orders VALUES (?, ?, ?)")), 0
  ctx:defer(function()
    insert:close()
  end)
  for line in io.lines(csv_path) do
    local id, customer, cents = line:match("^(%d+),([^,]*),(%d+)\r?$")
    if not id then
      return nil, ("line %d of %s is not id,customer,cents"):format(count + 1, csv_path)
    end
    assert(insert:execute(tonumber(id), customer, tonumber(cents)))
    count = count + 1
    if count % 1000 == 0 then
      ctx:progress({ done = count })
    end
    ctx:checkpoint()
  end
  assert(ctx:shield(database.commit, database))
  print(("loaded %d orders"):format(count))
  return { orders = count }
end
