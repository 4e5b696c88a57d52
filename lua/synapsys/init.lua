--- The Lua SDK for the Synapsys control plane.
if _VERSION == "Lua 5.1" and not require("synapsys.base.stdlib").jit then
  error("[Synapsys] plain Lua 5.1 cannot yield inside pcall; use LuaJIT, Lua 5.3 or Lua 5.4", 0)
end

local Worker = require("synapsys.worker")
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local script = require("synapsys.child.script")

---@class synapsys
local synapsys = {}

synapsys.VERSION = "scm"

--- Makes a worker from the options and the `SYNAPSYS_*` variables. Raises if a setting is wrong.
---@param options? synapsys.Options
---@return synapsys.Worker
function synapsys.new(options)
  if rawequal(options, synapsys) then
    errors.misuse("write synapsys.new(...), with a dot")
  end
  return Worker._new(options)
end

--- A body that runs a Lua script as the command line would, so that the script needs no change.
---@param path string
---@param ... string the script's arguments
---@return synapsys.Body
function synapsys.script(path, ...)
  return script(path, ...)
end

--- The context of the run that the calling code belongs to, or nil outside any run.
---@return synapsys.Context?
function synapsys.current()
  local task = current.find()
  return task and task.run.context or nil
end

--- Whether an error caught with `pcall` is a cancellation, which should be raised again.
---@param err any
---@return boolean
function synapsys.is_cancelled(err)
  return errors.is_cancellation(err)
end

return synapsys
