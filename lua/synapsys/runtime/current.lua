--- Which task the executing code belongs to.
local current = {}

--- Set around each resume, so it covers a body's own nested coroutines.
---@type synapsys.Task|false
current.task = false

--- For a host that suspends bodies without our knowing, where `task` cannot be kept true.
---@type (fun(): synapsys.Task?)|false
current.lookup = false

---@return synapsys.Task|false|nil
function current.find()
  return current.task or (current.lookup and current.lookup())
end

--- The native run that should get a copy of what is being written, if any.
---@return any
function current.output()
  local task = current.task or (current.lookup and current.lookup())
  return task and task.output
end

---@param task synapsys.Task
---@param output any
local function unmute(task, output, ...)
  task.output = output
  return ...
end

--- `pcall`, with none of the function's output captured.
---@param fn function
---@param ... any
---@return boolean ok
---@return any ...
function current.pcall_muted(fn, ...)
  local task = current.find()
  if not task then
    return pcall(fn, ...)
  end
  local output = task.output
  task.output = false
  return unmute(task, output, pcall(fn, ...))
end

return current
