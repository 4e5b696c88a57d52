--- The Lua SDK for the Synapsys control plane.
if _VERSION == "Lua 5.1" and not require("synapsys.base.stdlib").jit then
  error("[Synapsys] plain Lua 5.1 cannot yield inside pcall; use LuaJIT, or Lua 5.3 to 5.5", 0)
end

local Worker = require("synapsys.worker")
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local exec = require("synapsys.child.exec")
local isolated = require("synapsys.child.isolated")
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

--- A body that runs a program, as `ctx:exec` does.
---@param argv (string|number)[] the program and its arguments
---@param options? synapsys.ExecOptions
---@return synapsys.Body
function synapsys.command(argv, options)
  return exec.command(argv, options)
end

--- A body that calls `require(module)(ctx, ...)` in a new interpreter, where it is free to block.
---@param module string
---@param ... any copied now
---@return synapsys.Body
function synapsys.isolated(module, ...)
  return isolated(module, ...)
end

--- A body that runs a Lua script in a new interpreter, as the command line would.
---@param path string
---@param ... string|number the script's arguments
---@return synapsys.Body
function synapsys.script(path, ...)
  return script(path, ...)
end

--- The context of the run that the calling code belongs to, or nil outside any run.
---@return synapsys.Context?
function synapsys.current()
  local task, parent = current.find(), package.loaded["synapsys.child.parent"]
  return task and task.run.context or parent and parent.context() or nil
end

--- Whether an error caught with `pcall` is a cancellation, which should be raised again.
---@param err any
---@return boolean
function synapsys.is_cancelled(err)
  return errors.is_cancellation(err)
end

return synapsys
