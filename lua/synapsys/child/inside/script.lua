--- The context of a script that has asked for one, and the cleanup when the script ends.
local link = require("synapsys.child.link")
local parent = require("synapsys.child.inside.parent")
local run = require("synapsys.child.inside.run")

local exit = os.exit

--- Returns only if the script may end in its own way.
---@param ok boolean
---@param err any
---@return string? trace of an error that began in a scope, whose stack the interpreter cannot see
local function finish(ok, err)
  local outcome, value, trace = run.close(ok, nil, err)
  if outcome == nil then
    parent.send(link.OUTCOME)
    exit(0, true)
  elseif not outcome and (ok or not rawequal(value, err)) then
    io.stderr:write(trace, "\n")
    exit(1, true)
  end
  return not outcome and trace:find("\nstack traceback:", 1, true) and trace or nil
end

local context = run.open({})
package.loaded["synapsys.child.parent"].finish = finish
return context
