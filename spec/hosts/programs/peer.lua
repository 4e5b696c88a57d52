-- The server that bodies make requests to. It keeps flags, echoes headers, and is a Cheetah node.
local json = require("synapsys.json")
local node = assert(require("synapsys.cheetah.node").new({ sqlite = ":memory:" }))
local ingest =
  require("synapsys.cheetah.node.http").handler(node, { tokens = { cheetah = "spec" } })

local flags = {}

local server = assert(require("synapsys.server.http").listen({}, function(request)
  if request.path == "/echo" then
    return 200, json.encode(request.headers)
  elseif request.path == "/moved" then
    return 302, "", { Location = request.query.to }
  elseif request.path == "/history" then
    return 200, json.encode(json.array((node:history("spec", request.query.stream))))
  elseif request.path:find("^/flags/") then
    flags[request.path] = flags[request.path] or request.method == "PUT"
    return flags[request.path] and 204 or 404
  end
  return ingest(request)
end))

print("http://127.0.0.1:" .. server.port)
io.stdout:flush()
while true do
  server:step(60)
end
