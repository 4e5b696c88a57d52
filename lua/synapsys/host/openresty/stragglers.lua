--- Runs that outlast their owner's final beat. The old owner holds a lock for each until its body
--- ends, and lists them. Later owners hold those processes back until the locks are free.
local host = require("synapsys.host")
local notes = require("synapsys.host.openresty.notes")

---@class synapsys.Straggler
---@field path string its lock; with ".failed" added, a note that is there unless it ended well
---@field core integer which Core its run id is from
---@field run_id? string

---@class synapsys.Stragglers
---@field private ownership synapsys.Ownership
---@field private listed table<string, synapsys.Straggler> by process
---@field private locks table<string, any> by process, for those that are this nginx worker's
local Stragglers = {}
Stragglers.__index = Stragglers

--- Each of an owner's two locks guards a list, since a successor may share only one of them.
---@param ownership synapsys.Ownership
---@return string[]
local function lists_of(ownership)
  return {
    ownership:path(ownership.own_byte .. ".held"),
    ownership:path(ownership.core_byte .. ".held"),
  }
end

---@param state string
---@return boolean
local function is_busy(state)
  return state == "running" or state == "stopping"
end

--- Reads what earlier owners have left.
---@param ownership synapsys.Ownership just won
---@return synapsys.Stragglers
function Stragglers.inherit(ownership)
  local listed = {}
  for _, path in ipairs(lists_of(ownership)) do
    for name, straggler in pairs(notes.read(path) or {}) do
      listed[name] = straggler
    end
  end
  return setmetatable({ ownership = ownership, listed = listed, locks = {} }, Stragglers)
end

---@return table<string, string|true> held for `link:start`
function Stragglers:held()
  local held = {}
  for name, straggler in pairs(self.listed) do
    held[name] = straggler.core == self.ownership.core_byte and straggler.run_id or true
  end
  return held
end

---@private
---@return boolean written
function Stragglers:write_lists()
  local written = true
  for _, path in ipairs(lists_of(self.ownership)) do
    written = notes.write(path, next(self.listed) and self.listed) and written
  end
  return written or not next(self.listed)
end

--- Frees the processes whose bodies have ended, or whose nginx workers have.
---@param link synapsys.host.Link
---@return boolean any_left
function Stragglers:release_ended(link)
  for name, straggler in pairs(self.listed) do
    local lock = host.try_lock(straggler.path, 0)
    if lock then
      link:release(name, os.remove(straggler.path .. ".failed") ~= nil)
      self.listed[name] = nil
      self:write_lists()
      os.remove(straggler.path)
      lock:release()
    end
  end
  return next(self.listed) ~= nil
end

--- Locks and lists the runs that are still going here. If that fails, nobody may take over yet.
---@param status synapsys.Status
---@return boolean listed
function Stragglers:bequeath(status)
  local ownership, locked = self.ownership, true
  for name, process in pairs(status.processes) do
    if is_busy(process.state) and not self.listed[name] then
      local path = ownership:path(("%d.%s.run"):format(ngx.worker.pid(), ngx.md5(name)))
      local lock = host.try_lock(path, 0)
      self.listed[name] = { path = path, core = ownership.core_byte, run_id = process.run_id }
      self.locks[name], locked = lock or false, locked and lock and true or false
      notes.write(path .. ".failed", true)
    end
  end
  return self:write_lists() and locked
end

--- Unlocks this nginx worker's runs that have ended.
---@param status synapsys.Status
---@return boolean any_left
function Stragglers:unlock_ended(status)
  for name, lock in pairs(self.locks) do
    local state = status.processes[name].state
    if state == "idle" then
      os.remove(self.listed[name].path .. ".failed")
    end
    if not is_busy(state) then
      self.locks[name] = nil
      if lock then
        lock:release()
      end
    end
  end
  return next(self.locks) ~= nil
end

return Stragglers
