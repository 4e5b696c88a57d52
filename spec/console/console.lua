-- A browser on the console of a `synapsys dev` of its own, and the workers that a spec adds.
local Browser = require("spec.console.browser")
local Child = require("spec.support.child")
local Dev = require("spec.server.dev_server")
local LocalCore = require("spec.support.local_core")
local beats = require("spec.server.beats")
local busted = require("busted")
local system = require("spec.support.system")

local SCREENSHOTS = system.root .. "/build/screenshots/"

local Console = {}
Console.__index = Console

-- Call it inside `describe`. A spec fails if Chromium logged an error of the page's own.
function Console.for_each_spec(kind)
  local console = setmetatable({}, Console)
  busted.setup(function()
    console.browser = Browser.start(kind)
  end)
  busted.before_each(function()
    console.workers = {}
    if kind == "chromium" then
      console.browser:resize(1280, 760)
    end
  end)
  busted.after_each(function()
    console.browser:open("about:blank")
    for _, worker in ipairs(console.workers) do
      worker:close()
    end
    console.dev:close()
    for _, entry in ipairs(kind == "chromium" and console.browser:messages() or {}) do
      assert(entry.source == "network", entry.message)
    end
  end)
  busted.teardown(function()
    console.browser:close()
  end)
  return console
end

function Console:open(options)
  self.dev = Dev.start(options or {})
  self.browser:open(self.dev.core.url)
  return self.browser, self.dev.core
end

-- Opens it on a script with these jobs.
function Console:open_with(jobs)
  return self:open({ script = Dev.script(jobs) })
end

-- Opens it on an embedded Core, which takes options that `dev` does not.
function Console:open_core(options)
  self.dev = LocalCore.new(options)
  self.dev.core = self.dev
  self.browser:open(self.dev.url)
  return self.browser
end

-- A new server with the same port and token.
function Console:restart()
  local core = self.dev.core
  self.dev:close()
  self.dev = Dev.start({ words = { "--port", core.url:match("%d+$"), "--token", core.token } })
  return self.dev.core
end

-- A worker that `dev` did not start, and that has no `returns`.
function Console:add_worker(jobs)
  local options = '{ worker_name = "shop", heartbeat_interval = 1, eager_heartbeats = true }'
  local env = { SYNAPSYS_CORE_URL = self.dev.core.url, SYNAPSYS_CORE_TOKEN = self.dev.core.token }
  table.insert(self.workers, Child.lua(Dev.script(jobs, options), { env = env }))
  return self.workers[#self.workers]
end

-- Chooses a process, and presses a button once it is enabled.
function Console:press(button, process)
  local browser = self.browser
  browser:shows("#processes .name", process)
  browser:click(("#processes [title=%s]"):format(process))
  browser:shows("#process-name", process)
  browser:matches(button .. "[aria-disabled=false]", "")
  browser:click(button)
end

-- Plays a worker whose process "sweep" has just begun a run, and returns the run's id.
function Console:running()
  local core = self.dev.core
  core:beat({ beats.report("idle", 0) })
  local run = core:start("sweep")
  core:beat({ beats.report("running", 1, run) })
  return run
end

-- Adds the lines "line FIRST" to "line LAST" to that run, or whatever `text_of` makes of each.
function Console:print(run, first, last, text_of)
  for from = first, last, 5000 do
    local lines = {}
    for sequence = from, math.min(last, from + 4999) do
      local text = text_of and text_of(sequence) or "line " .. sequence
      lines[#lines + 1] = beats.line(run, sequence, text)
    end
    self.dev.core:beat({ beats.report("running", 1, run) }, lines)
  end
end

function Console:send_return(run, seq, kind, payload)
  assert(self.dev:send_return(run, seq, kind, payload) == 202)
end

function Console:screenshot(name)
  system.shell("mkdir -p " .. system.quote(SCREENSHOTS))
  if self.browser.kind == "firefox" then
    return self.browser:screenshot(SCREENSHOTS .. name .. ".png")
  end
  for _, scheme in ipairs({ "dark", "light" }) do
    self.browser:prefer(scheme)
    self.browser:screenshot(SCREENSHOTS .. name .. "-" .. scheme .. ".png")
  end
end

return Console
