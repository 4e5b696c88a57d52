-- Plays Core, which starts `job` once for each worker, a web page and a Cheetah node.
local http = require("synapsys.server.http")

local START = '{"processes":[{"name":"job","desiredState":"running","desiredToken":1,"runId":7}]}'

local server = assert(http.listen({}, function(request)
  if request.path == "/api/v1/workers/heartbeat" then
    return 200, START
  elseif request.path == "/moved" then
    return 307, "", { Location = "/page" }
  elseif request.body:find("unwelcome", 1, true) then
    return 400, '{"code":"invalid_message","message":"not here"}'
  end
  return 200, '{"status":"ok"}', { ["Content-Type"] = "application/json" }
end))
print("http://127.0.0.1:" .. server.port)
io.stdout:flush()
while true do
  server:step(60)
end
