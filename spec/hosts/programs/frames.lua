-- The script that the C host runs for support/lifecycle.lua.
-- luacheck: globals update quit
local worker = require("spec.hosts.programs.worker")
assert(worker:start())

function update()
  print("host noise")
  worker:step()
end

function quit()
  assert(worker:shutdown())
end
