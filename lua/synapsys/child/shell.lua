--- The `os.execute` of a run: it gives way to siblings and is captured, and is otherwise the same.
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")
local process = require("synapsys.child.process")
local stdlib = require("synapsys.base.stdlib")

local shell = {}

---@param task synapsys.Task
---@param command string
---@return synapsys.Ending?
local function run(task, command)
  return (
    process.run(task, {
      words = { "/bin/sh", "-c", command, "sh" },
      stdout = task.output and "log" or "inherit",
      stderr = task.output and "log" or "inherit",
      inherits_stdin = true,
      spares_background = true,
    })
  )
end

---@param original function
---@return function
local function replace(original)
  local gives_number ---@type boolean? as LuaJIT's does, unless it was built to be like Lua 5.2
  return function(...)
    local command, task = ..., current.find()
    local ending = task
      and type(command) == "string"
      and task:can_wait()
      and task:shield(run, task, command)
    if not ending then
      return original(...)
    end
    if gives_number == nil then
      gives_number = stdlib.jit ~= nil and type(original()) == "number"
    end
    local status, signal = ending.status, ending.signal
    if gives_number then
      return signal or (status and status * 256) or -1
    elseif not status and not signal then
      return nil, process.failure("sh", ending)
    end
    return status == 0 or nil, signal and "signal" or "exit", signal or status
  end
end

--- For `capture.hold`. One that the program has replaced, as a spec's stub does, is left alone.
---@type synapsys.Site
shell.site = {
  stdlib.os,
  "execute",
  function(original)
    return native.is_c_function(original) and replace(original) or original
  end,
}

return shell
