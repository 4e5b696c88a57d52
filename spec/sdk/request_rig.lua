-- Runs one body on a real worker, beside sites that the spec scripts.
local Peer = require("spec.support.peer")
local Rig = require("spec.sdk.rig")

local RequestRig = {}
RequestRig.__index = RequestRig

function RequestRig.new()
  return setmetatable({ rig = Rig.new(), sites = {} }, RequestRig)
end

function RequestRig:site(handler)
  table.insert(self.sites, Peer.new(handler))
  return self.sites[#self.sites]
end

function RequestRig:start(body)
  local rig = self.rig
  rig.worker:progressive("job", function(ctx)
    self.outcome = { body(ctx) }
  end)
  rig:start()
  function rig.peer.meanwhile()
    rig.worker:step()
    for _, site in ipairs(self.sites) do
      site:serve()
    end
  end
  for _, site in ipairs(self.sites) do
    site.meanwhile = rig.peer.meanwhile
  end
  rig:answer({ "job", "running", 1, 1 })
end

-- The body's results, in a list.
function RequestRig:result()
  return self.rig.peer:till("the body to return", function()
    assert(self.rig:count_logged("failed") == 0, table.concat(self.rig.logged, "\n"))
    return self.outcome
  end)
end

function RequestRig:run(body)
  self:start(body)
  return self:result()
end

function RequestRig:stop()
  self.rig:answer({ "job", "stopping", 2 })
  self.rig:reaches("job", "idle", 2)
end

function RequestRig:close()
  Rig.close_all()
  for _, site in ipairs(self.sites) do
    site:close()
  end
end

return RequestRig
