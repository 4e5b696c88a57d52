-- The worker of support/lifecycle.lua, for each host that has `require`.
local synapsys = require("synapsys")

local returns = require("synapsys.cheetah").client({
  url = os.getenv("PEER_URL") .. "/cheetah/returns",
  token = "cheetah",
  client_id = "host",
})
local worker = synapsys.new({ returns = returns, logger = package.loaded.logger })
require("spec.hosts.programs.bodies")(worker, synapsys, returns)
require("spec.hosts.programs.reader")(worker, "luasocket", function(port, ctx)
  local connection = ctx:socket(require("socket").tcp())
  assert(connection:connect("127.0.0.1", port))
  return assert(connection:receive())
end)
return worker
