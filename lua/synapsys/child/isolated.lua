--- `synapsys.isolated`: a module's function as a body, in a new interpreter.
local codec = require("synapsys.child.codec")
local errors = require("synapsys.base.errors")
local interpreter = require("synapsys.child.interpreter")
local process = require("synapsys.child.process")

local ENTER = [[
local found, main = pcall(require, "synapsys.child.inside.isolated")
if not found then
  io.stderr:write("[Synapsys] this interpreter cannot load the SDK; install it there, or name ",
    "another in the setting interpreter: ", main, "\n")
  os.exit(1)
end
main()]]

---@param module string
---@return string[]
local function chunks(module)
  -- The name comes first so that `ps` shows it.
  return { ("local _ = %q "):format(module) .. interpreter.paths(true) .. ENTER }
end

--- Returns or raises what the function did.
---@param task synapsys.Task
---@param ok boolean
local function deliver(task, ok, ...)
  if ok then
    return ...
  end
  local value, trace = ...
  task.raised = { value = value, trace = trace }
  error(value, 0)
end

---@param module string
---@param ... any
---@return synapsys.Body
return function(module, ...)
  if type(module) ~= "string" or not module:find("%S") or module:find("%z") then
    errors.misuse("synapsys.isolated takes the name of a module that returns a function")
  end
  local text, problem, position = codec.encode(...)
  local call = text
    or errors.misuse("synapsys.isolated: argument %d of '%s': %s", position, module, problem)

  return function(ctx)
    local task = interpreter.task_of(ctx, "synapsys.isolated")
    local call_here = process.spawner_of(task.run).call_module
    if call_here then
      return call_here(task.run.context, module, call --[[@as string]])
    end
    local failure, outcome = interpreter.run(task, module, chunks(module), call)
    if outcome then
      return deliver(task, codec.decode(outcome))
    elseif failure then
      return nil, failure
    end
  end
end
