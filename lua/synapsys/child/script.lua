--- `synapsys.script`: a Lua file as the main program of a new interpreter.
local errors = require("synapsys.base.errors")
local interpreter = require("synapsys.child.interpreter")
local options = require("synapsys.child.options")

-- This needs no module, so a script runs where the SDK is not installed. The script is not the
-- interpreter's own script argument, because FINISH must run after it and before Lua closes its
-- files. So it is tail-called, which leaves the stack as deep as programs expect a main chunk's to
-- be. The message handler, the last C function in the interpreter's frame, is swapped for one
-- that lets a context clean up, and that takes itself and the tail call out of the traceback.
local BEGIN = [[
io.stdout:setvbuf("line")
local parent, slot, report = {}
function parent.context() return (require("synapsys.child.inside.script")) end
package.loaded["synapsys.child.parent"] = parent
for at = 1, 16 do
  local _, fn = debug.getlocal(2, at)
  if type(fn) == "function" and debug.getinfo(fn).what == "C" then slot, report = at, fn end
end
if report then debug.setlocal(2, slot, function(err)
  local text = report(err)
  local whole = parent.finish and parent.finish(false, err)
  if whole or type(text) ~= "string" then return whole or text end
  return text:gsub("^(.*\nstack traceback:)\n[^\n]*", "%1")
    :gsub("\n\t%(...tail calls...%)(\n[^\n]*)$", "%1") .. ""
end) end
local main, problem = loadfile(arg[0])
if not main then io.stderr:write(arg[-1], ": ", problem, "\n") os.exit(1) end
return main((table.unpack or unpack)(arg))]]

-- The script may have given the global `package` another value, as every rockspec does.
local FINISH = 'local found, parent = pcall(require, "synapsys.child.parent") '
  .. "if found and parent.finish then parent.finish(true) end"

---@param path string
---@param ... string|number
---@return synapsys.Body
return function(path, ...)
  if type(path) ~= "string" then
    errors.misuse("synapsys.script takes the path of a Lua file")
  end
  local words = options.words({ path, ... }, select("#", ...) + 1, "synapsys.script")
  local loads, problem = loadfile(path)
  if not loads then
    errors.misuse("synapsys.script: %s", problem)
  end
  for index, word in ipairs(words) do
    words[index] = ("%q"):format(word)
  end

  return function(ctx)
    local task = interpreter.task_of(ctx, "synapsys.script")
    local arguments = ("arg = { [0] = %s, [-1] = %q } "):format(
      table.concat(words, ", "),
      interpreter.program(task.run)
    )
    local failure =
      interpreter.run(task, path, { arguments .. interpreter.paths() .. BEGIN, FINISH })
    if failure then
      return nil, failure
    end
  end
end
