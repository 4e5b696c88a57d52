--- The locks that make one nginx worker the owner of a Synapsys worker. The kernel releases them
--- if their holder dies.
local host = require("synapsys.host")

--- A worker's name has one file, with two locks in it that matter here. This nginx's own keeps a
--- reload that changes `core_url` from running a process twice. Core's keeps out a second nginx
--- that would share this worker's record there.
---@class synapsys.Ownership
---@field folder? string private to this user; set by `prepare`
---@field own_byte integer
---@field core_byte integer
---@field private parent string
---@field private name string
---@field private locks any[]
local Ownership = {}
Ownership.__index = Ownership

local ABOVE_ANY_PID = 0x10000000

---@param parent string
---@param settings table<string, any>
---@param master_pid integer
---@return synapsys.Ownership
function Ownership.new(parent, settings, master_pid)
  return setmetatable({
    parent = parent,
    name = ngx.md5(settings.worker_name),
    own_byte = master_pid,
    core_byte = ABOVE_ANY_PID + tonumber(ngx.md5(settings.core_url):sub(1, 7), 16),
    locks = {},
  }, Ownership)
end

--- Makes the folder, if it is not there or no longer there.
---@return true? ok
---@return string? problem
function Ownership:prepare()
  local folder, problem = host.private_folder(self.parent)
  if not folder then
    return nil, problem .. "; set the option lock_dir to a folder that nginx's workers can write to"
  end
  self.folder = folder
  return true
end

--- One of this worker's files.
---@param suffix string
---@return string
function Ownership:path(suffix)
  return ("%s/%s.%s"):format(self.folder, self.name, suffix)
end

--- Never waits. An owner calls it too, which keeps the file fresh, or locks its replacement if a
--- cleaner of temporary files has removed it.
---@return boolean won
---@return string? obstacle unless it is just another worker of this nginx
function Ownership:take()
  local prepared, problem = self:prepare()
  if not prepared then
    return false, problem
  end
  local path = self:path("lock")
  local own, core
  own, problem = host.try_lock(path, self.own_byte)
  if not own then
    return false, problem
  end
  core, problem = host.try_lock(path, self.core_byte)
  if not core then
    own:release()
    return false, problem or "another nginx on this machine has the same worker_name and core_url"
  end
  self:release()
  self.locks = { core, own }
  return true
end

function Ownership:release()
  for _, lock in ipairs(self.locks) do
    lock:release()
  end
end

return Ownership
