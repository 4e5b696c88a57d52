-- The specs' side of shim.c, for one program.
local system = require("spec.support.system")

local Shim = {}
Shim.__index = Shim

local DNS_FAULTS = { "hangs", "is-slow", "fails" }
local PROXY_VARIABLES = { "http_proxy", "https_proxy", "all_proxy", "no_proxy" }

function Shim.new()
  return setmetatable({ folder = system.temp_folder() }, Shim)
end

-- The program's variables: `extra`, and no proxy that the spec did not ask for.
function Shim:environment(extra)
  local env = { LD_PRELOAD = system.root .. "/build/faults/shim.so", SHIM_FOLDER = self.folder }
  for _, name in ipairs(PROXY_VARIABLES) do
    env[name], env[name:upper()] = "", ""
  end
  for name, value in pairs(extra or {}) do
    env[name] = value
  end
  return env
end

-- "hangs", "is-slow" (2.5 s a lookup), "fails" or "works".
function Shim:dns(state)
  system.write(self.folder .. "/dns-" .. state, "")
  for _, fault in ipairs(DNS_FAULTS) do
    if fault ~= state then
      os.remove(self.folder .. "/dns-" .. fault)
    end
  end
end

function Shim:slow_down_signals()
  system.write(self.folder .. "/slow-signals", "")
end

function Shim:slow_down_exit()
  system.write(self.folder .. "/slow-exit", "")
end

-- The details of each "lookup", "connect", "sigaction" or reading of the system's "certificates"
-- in that process so far.
function Shim:events(pid, kind)
  local details = {}
  local journal = "\n" .. (system.read(self.folder .. "/journal") or "")
  for detail in journal:gmatch(("\n%d %s ([^\n]*)"):format(pid, kind)) do
    details[#details + 1] = detail
  end
  return details
end

function Shim:close()
  system.remove(self.folder)
end

return Shim
