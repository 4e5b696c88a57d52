--- Which task the executing code belongs to.
local native = require("synapsys.native")

local is_within, running = native.is_within, coroutine.running

local current = {}

--- The coroutines that the SDK has made, and the task that each is serving.
---@type table<thread, synapsys.Task>
local tasks = setmetatable({}, { __mode = "kv" })
current.tasks = tasks

--- The native run that each of those writes to, for tees written in C.
---@type table<thread, any>
current.outputs = setmetatable({}, { __mode = "k" })

--- The task being resumed. A host may run other code meanwhile, so this alone proves nothing.
---@type synapsys.Task|false
current.task = false

--- Takes the place of `task` while a host that suspends bodies without our knowing runs any.
---@type (fun(): synapsys.Task?)|false
current.lookup = false

--- How many workers are inside a step. Under a host with fibers, steps overlap instead of nesting,
--- and one may leave `task` wrong for another.
current.steps = 0

--- A quick test, false wherever no body can be running.
---@return any
function current.may_be_in_task()
  return current.task or current.lookup or current.steps > 0
end

---@return synapsys.Task|false|nil
local function find()
  local task, lookup = current.task, current.lookup
  if task or lookup or current.steps > 0 then
    return tasks[running()] or (task and is_within(task.thread) and task) or (lookup and lookup())
  end
end
current.find = find

--- The native run that should get a copy of what is being written, if any.
---@return any
function current.output()
  local task = find()
  return task and task.output
end

---@param task synapsys.Task
---@param output any
---@param thread thread|false
local function unmute(task, output, thread, ...)
  task.output = output
  if thread then
    current.outputs[thread] = output
  end
  return ...
end

--- `pcall`, with none of the function's output captured.
---@param fn function
---@param ... any
---@return boolean ok
---@return any ...
function current.pcall_muted(fn, ...)
  local task = find()
  if not task then
    return pcall(fn, ...)
  end
  local output, thread = task.output, running()
  local is_ours = tasks[thread] ~= nil
  task.output = false
  if is_ours then
    current.outputs[thread] = false
  end
  return unmute(task, output, is_ours and thread, pcall(fn, ...))
end

return current
