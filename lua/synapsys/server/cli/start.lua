--- `synapsys start NAME`: starts a run. With `--follow`, the exit status is its outcome.
local Operator = require("synapsys.server.cli.operator")

local STATUS = { finished = 0, failed = 1 }
local CUT_SHORT = 2

return Operator.command(function(operator, arguments)
  local process = operator:process()
  local run_id =
    operator:request("POST", ("/console/processes/%d/start"):format(process.id), "").run
  if not arguments.follow then
    print(run_id)
    return
  end
  local run = operator:follow(run_id, function()
    io.stderr:write("synapsys start: stopping the run; press Ctrl-C again to leave it\n")
    operator:stop(process)
  end)
  if run.state == "starting" then -- it must not begin later, unwatched, if the worker comes back
    operator:stop(process)
    return CUT_SHORT, process.name .. " never began: its worker went offline"
  end
  local summary = ("%s: %s"):format(process.name, run.state)
    .. (run.elapsed and (" after %.1fs"):format(run.elapsed / 1000) or "")
    .. (run.reason and ". " .. run.reason or "")
    .. (run.result and "\n" .. run.result or "")
  return STATUS[run.state] or CUT_SHORT, summary
end)
