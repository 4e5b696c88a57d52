-- Runs `synapsys dev` in a folder of its own.
local Child = require("spec.support.child")
local LocalCore = require("spec.support.local_core")
local client = require("spec.support.http_client")
local json = require("synapsys.json")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local Dev = {}
Dev.__index = Dev

-- The source of a worker with these jobs. `options` is the source of its options.
function Dev.script(jobs, options)
  local source = 'local worker = require("synapsys").new(%s)\n%s\nassert(worker:run())'
  return source:format(options or "", jobs)
end

-- `options.script` is the source of job.lua; `options.words` replaces the arguments of `dev`.
function Dev.launch(options)
  local folder = system.temp_folder()
  local words = { system.lua, system.root .. "/bin/synapsys", "dev" }
  if options.script then
    system.write(folder .. "/job.lua", options.script)
  end
  for _, word in ipairs(options.words or { "--port", "0", options.script and "job.lua" }) do
    words[#words + 1] = word
  end
  local child = Child.start(words, { cwd = folder, env = options.env })
  return setmetatable({ child = child, folder = folder }, Dev)
end

-- The same, and waits until it listens. Its `core` is a spec.support.local_core.
function Dev.start(options)
  local dev = Dev.launch(options)
  dev.child:prints("Ctrl%-C")
  local output = dev.child:stdout()
  dev.core = LocalCore.at(output:match("Console: (%S+)"), output:match("TOKEN=(%S+)"))
  return dev
end

-- Waits until the console's view of a run has a field, such as "settled", and returns the view.
function Dev:run_has(run_id, field)
  return wait.till("the run to have " .. field, function()
    local run = self.core:get("/console/runs/" .. run_id)
    return run[field] and run
  end)
end

-- Posts a Cheetah message about a run, after `prefix` if there is one, and returns the status.
function Dev:send_return(run_id, seq, kind, payload, prefix)
  local text = json.encode({
    message_id = run_id .. "-" .. seq,
    timestamp_ms = 1,
    client_id = "shop",
    instance_id = "one",
    stream_key = "shop/sweep",
    kind = kind,
    refers_to = { command_id = run_id },
    seq = seq,
    payload = payload,
  })
  local url, headers = self.core.url .. "/cheetah/returns", {}
  headers.authorization = "Bearer " .. self.core.token
  return (client.request("POST", url, (prefix or "") .. text, headers))
end

function Dev:close()
  self.child:close()
  system.remove(self.folder)
end

return Dev
