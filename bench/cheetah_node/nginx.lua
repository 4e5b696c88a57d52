-- The handlers that run inside nginx.
local json = require("synapsys.json")
local nodes = require("synapsys.cheetah.node")
local openresty = require("synapsys.cheetah.node.openresty")
local resty_redis = require("nginx.redis")

local port = tonumber(os.getenv("REDIS_PORT"))
local node = assert(nodes.new({ redis = "redis://127.0.0.1:" .. port }))

local ACCEPTED = '{"status":"accepted"}'
local POOL = { pool_size = 64 }

local handlers = {}

local LOGIN = { tokens = { ["alice-secret"] = "bench" } }
handlers.node = openresty.handler(node, LOGIN)
handlers.sqlite = openresty.handler(assert(nodes.new({ sqlite = os.getenv("SQLITE_FILE") })), LOGIN)

-- The least that can be called ingestion: no login, no parsing, no checks, one XADD.
function handlers.floor()
  ngx.req.read_body()
  local redis = resty_redis:new()
  assert(redis:connect("127.0.0.1", port, POOL))
  assert(redis:xadd("cheetah:5:bench:stream:floor", "*", "m", ngx.req.get_body_data()))
  redis:set_keepalive()
  ngx.status = 202
  ngx.header["Content-Type"] = "application/json"
  ngx.header["Content-Length"] = #ACCEPTED
  ngx.print(ACCEPTED)
end

function handlers.paging()
  ngx.print(json.encode(require("bench.cheetah_node.paging")(node, ngx.req.get_uri_args())))
end

return handlers
