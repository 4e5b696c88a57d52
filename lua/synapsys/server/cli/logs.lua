--- `synapsys logs NAME`: prints the output of one of a process's runs.
local Operator = require("synapsys.server.cli.operator")

---@param runs table[] newest first
---@param id? string
---@return table?
local function pick(runs, id)
  for _, run in ipairs(runs) do
    if run.id == id or (not id and run.state ~= "skipped") then
      return run
    end
  end
end

return Operator.command(function(operator, arguments)
  local process, id = operator:process(), arguments.run
  local run = pick(operator:runs(process), id)
  if not run then
    return 1, process.name .. (id and " has no run with the id " .. id or " has not run yet")
  end
  local trimmed = operator:request("GET", "/console/runs/" .. run.id).output.first
  if trimmed > 0 then
    io.stderr:write(("synapsys logs: the first %d lines are no longer kept\n"):format(trimmed))
  end
  if arguments.follow then
    operator:follow(run.id)
  else
    operator:print_lines(run.id, 0)
  end
end)
