-- What the specs of children share.
local Rig = require("spec.sdk.rig")
local system = require("spec.support.system")
local testing = require("synapsys.testing")
local wait = require("spec.support.wait")

local support = {}

-- Gives each spec of the enclosing block a folder, in the field `folder` of the result.
function support.scratch(before_each, after_each)
  local scratch, path = {}, package.path
  before_each(function()
    scratch.folder = system.temp_folder()
    package.path = scratch.folder .. "/?.lua;" .. path
  end)
  after_each(function()
    Rig.close_all()
    package.path = path
    system.remove(scratch.folder)
  end)

  function scratch.write(name, text)
    return system.write(scratch.folder .. "/" .. name, text)
  end

  function scratch.read(name)
    return system.read(scratch.folder .. "/" .. name)
  end

  -- Waits until the file has a whole line, and returns that.
  function scratch.line(name, meanwhile)
    return wait.till("the file " .. name, function()
      return (scratch.read(name) or ""):match("^(.-)\n")
    end, nil, meanwhile)
  end

  -- A standalone worker in the folder, whose processes all start at once, as runs 1, 2...
  function scratch.worker(source, names, env, shell)
    local rig, starts = Rig.core(), {}
    rig.shell = ("cd %s && %s"):format(system.quote(scratch.folder), shell or 'exec "$@"')
    local prelude =
      'local synapsys = require("synapsys") package.path = "./?.lua;" .. package.path '
    rig:launch(prelude .. source .. " assert(worker:run())", env)
    for index, name in ipairs(names or { "job" }) do
      starts[index] = { name, "running", 1, index }
    end
    rig:answer((table.unpack or unpack)(starts))
    return rig
  end

  return scratch
end

-- Runs a body whose children are real.
function support.run(body, options)
  options = options or {}
  options.exec, options.isolate = "real", true
  return testing.run(body, options)
end

-- Returns what ctx:exec does.
function support.exec(argv, options)
  local results
  local job = support.run(function(ctx)
    results = { ctx:exec(argv, options) }
  end)
  assert(results, job.error)
  return results[1], results[2], results[3]
end

function support.is_alive(pid)
  local state = (system.read("/proc/" .. pid .. "/stat") or ""):match("^.*%) (%a)")
  return state ~= nil and state ~= "Z"
end

function support.await_death(pid)
  wait.till("process " .. pid .. " to die", function()
    return not support.is_alive(pid)
  end)
end

return support
