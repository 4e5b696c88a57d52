-- The Cheetah node against the least that its stores could do.
local DBI = require("DBI")
local Nginx = require("spec.support.nginx")
local Redis = require("spec.support.redis")
local json = require("synapsys.json")
local measure = require("bench.measure")
local messages = require("bench.cheetah_node.messages")
local native = require("synapsys.native")
local node = require("synapsys.cheetah.node")
local paging = require("bench.cheetah_node.paging")
local sqlite_host = require("spec.cheetah.sqlite_host")
local system = require("spec.support.system")

local LENGTHS = { small = 2000, large = 1000000 }

local SERVER = [[
  client_body_buffer_size 64k;
  keepalive_requests 1000000;
  location = /floor { content_by_lua_block { require("bench.cheetah_node.nginx").floor() } }
  location = /node { content_by_lua_block { require("bench.cheetah_node.nginx").node() } }
  location = /sqlite { content_by_lua_block { require("bench.cheetah_node.nginx").sqlite() } }
  location = /paging { content_by_lua_block { require("bench.cheetah_node.nginx").paging() } }
]]

local function compare(what, floor, measured)
  return measure.compare(what, "a second", floor, measured)
end

local function paging_row(store, best)
  local what = "A page from a million messages in %s, against one from 2,000"
  return measure.row(what:format(store), "µs", best.small, best.large, 2)
end

local COUNT_STORED = [[
  local count = 0
  for _, key in ipairs(redis.call("KEYS", "cheetah:5:bench:stream:*")) do
    count = count + redis.call("XLEN", key)
  end
  return count
]]

-- How many messages 32 clients had answered, and in how many seconds.
local function load_with_wrk(url, round, records)
  local command = "wrk -t 1 -c 32 -d 1s -s bench/cheetah_node/wrk.lua %s -- r%d %d"
  local output = system.shell(command:format(url, round, records))
  local answered, seconds = output:match("(%d+) requests in ([%d.]+)s")
  assert(answered and not output:find("Non-2xx", 1, true), output)
  return tonumber(answered), tonumber(seconds)
end

local function redis_ingestion(redis, nginx, what, records)
  local function rate(path)
    return function(round)
      redis:call("FLUSHALL")
      local answered, seconds = load_with_wrk(nginx.url .. path, round, records)
      local stored = tonumber(redis:call("EVAL", COUNT_STORED, 0))
      assert(stored >= answered, "a message was answered but not stored")
      return answered / seconds
    end
  end
  return compare(what, rate("/floor"), rate("/node"))
end

local function redis_rows(rows, redis, nginx)
  local what = "The node on Redis, %s messages, against one `XADD` for each"
  rows[#rows + 1] = redis_ingestion(redis, nginx, what:format("250-byte"), 0)
  rows[#rows].at_least = 0.5
  rows[#rows + 1] = redis_ingestion(redis, nginx, what:format("16 KB"), 280)

  redis:call("FLUSHALL")
  local fill = 'for _ = 1, ARGV[1] do redis.call("XADD", KEYS[1], "*", "m", ARGV[2]) end'
  for stream, length in pairs(LENGTHS) do
    redis:call("EVAL", fill, 1, "cheetah:5:bench:stream:" .. stream, length, messages("p", 0)())
  end
  local status, body = nginx:get(("/paging?small=%d&large=%d"):format(LENGTHS.small, LENGTHS.large))
  assert(status == 200, nginx:error_log())
  rows[#rows + 1] = paging_row("Redis", json.decode(body))
  for _, row in ipairs(rows) do
    row.column = "LuaJIT"
  end
end

local function connect(path)
  local connection = assert(DBI.Connect("SQLite3", path))
  connection:autocommit(true)
  return connection
end

local function execute(connection, sql, ...)
  local statement = assert(connection:prepare(sql))
  assert(statement:execute(...))
  statement:close()
end

local function count_stored(path)
  local connection = connect(path)
  local statement = assert(connection:prepare("SELECT count(*) FROM messages"))
  assert(statement:execute())
  local count = statement:fetch()[1]
  statement:close()
  connection:close()
  return count
end

local function crowd_row(floor, url, path)
  local what = "The node on SQLite, 32 clients at once, against one durable `INSERT` at a time"
  local total = 0
  local result = compare(what, floor, function(round)
    local answered, seconds = load_with_wrk(url, round, 0)
    total = total + answered
    assert(count_stored(path) >= total, "a message was answered but not stored")
    return answered / seconds
  end)
  result.at_least = 2
  return result
end

local function sqlite_rows(rows, folder, nginx)
  local returns = assert(node.new({ sqlite = folder .. "/returns.db" }))
  local plain = connect(folder .. "/plain.db")
  execute(plain, "PRAGMA journal_mode = WAL")
  execute(plain, "PRAGMA synchronous = FULL")
  execute(plain, "CREATE TABLE messages (body TEXT)")
  local insert = assert(plain:prepare("INSERT INTO messages VALUES (?)"))
  local function rate(store)
    return function(round)
      local next_message, count, started = messages("r" .. round, 0), 0, native.now()
      repeat
        assert(store(next_message()))
        count = count + 1
      until native.now() - started > 0.3
      return count / (native.now() - started)
    end
  end
  local floor = rate(function(text)
    return insert:execute(text)
  end)
  rows[#rows + 1] = compare(
    "The node on SQLite, one caller, against one durable `INSERT` at a time",
    floor,
    rate(function(text)
      return returns:ingest("bench", text).status == "accepted"
    end)
  )
  rows[#rows + 1] = crowd_row(floor, nginx.url .. "/sqlite", folder .. "/nginx.db")
  rows[#rows].column = "LuaJIT"
  local host = sqlite_host(folder .. "/local.db")
  local url = ("http://127.0.0.1:%d/cheetah/returns"):format(host.port)
  rows[#rows + 1] = crowd_row(floor, url, folder .. "/local.db")
  host:close()
  insert:close()
  plain:close()

  local filler = connect(folder .. "/returns.db")
  local fill = [[WITH RECURSIVE counted(n) AS
    (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < ?)
    INSERT INTO messages SELECT 'bench', ?, n, 0, ? FROM counted]]
  for stream, length in pairs(LENGTHS) do
    execute(filler, fill, length, stream, messages("p", 0)())
  end
  filler:close()
  rows[#rows + 1] = paging_row("SQLite", paging(returns, LENGTHS))
  returns:close()
end

return function()
  local rows, redis = {}, Redis.start()
  local env = { REDIS_PORT = redis.port, SQLITE_FILE = redis.folder .. "/nginx.db" }
  local nginx = Nginx.start({ server = SERVER, env = env })
  redis_rows(rows, redis, nginx)
  sqlite_rows(rows, redis.folder, nginx)
  nginx:close()
  redis:close()
  return rows
end
