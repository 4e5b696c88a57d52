-- The worker of bodies.lua, for each host that has `require`.
local bodies = require("bench.hosts.bodies")
local now = require("synapsys.native").now

local loaded_at = now()
local returns = require("synapsys.cheetah").client({
  url = os.getenv("FILES_URL") .. "/returns",
  token = "a-secret-of-no-use",
  client_id = "bench",
})
return bodies.register(require("synapsys").new({ returns = returns }), now, loaded_at)
