--- `synapsys stop NAME`: stops a process, and waits until it has ended.
local Operator = require("synapsys.server.cli.operator")

local ENDED = { idle = true, failed = true }

return Operator.command(function(operator)
  local process = operator:process()
  if process.canStop then
    operator:stop(process)
  end
  while true do
    process = operator:process()
    -- A withdrawn start may have reached the worker, so its run is waited for too.
    local run = operator:runs(process)[1]
    if process.state == "offline" then
      return 1, process.name .. " is offline"
    elseif ENDED[process.state] and not (run and run.state == "starting") then
      return 0
    end
    Operator.pause()
  end
end)
