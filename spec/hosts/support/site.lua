-- What a host under test talks to: a local Core, a peer for its bodies, and a scratch folder.
local Child = require("spec.support.child")
local LocalCore = require("spec.support.local_core")
local client = require("spec.support.http_client")
local json = require("synapsys.json")
local socket = require("socket")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local Site = {}
Site.__index = Site

function Site.new()
  local self = setmetatable({ started = {}, folder = system.temp_folder() }, Site)
  self.core = self:keep(LocalCore.new())
  local peer = self:keep(Child.start({ system.lua, "spec/hosts/programs/peer.lua" }))
  self.peer_url = peer:prints("(http://%S+)\n")
  -- It takes connections, and never answers.
  self.silent = self:keep(assert(socket.bind("127.0.0.1", 0)))
  self.silent_url = "http://127.0.0.1:" .. select(2, self.silent:getsockname())
  -- A spec answers its connections by hand.
  self.talker = self:keep(assert(socket.bind("127.0.0.1", 0)))
  self.talker:settimeout(20)
  return self
end

-- Gives `receive` a new site and its Core before each spec of the block, and closes it afterwards.
function Site.for_each_spec(receive)
  local busted, site = require("busted"), nil
  busted.before_each(function()
    site = Site.new()
    receive(site, site.core)
  end)
  busted.after_each(function()
    site:close()
  end)
end

-- Closes it along with the site, last first.
function Site:keep(started)
  table.insert(self.started, 1, started)
  return started
end

-- The variables for a host, with `changes` laid over them.
function Site:env(changes)
  local env = {
    SYNAPSYS_CORE_URL = self.core.url,
    SYNAPSYS_CORE_TOKEN = self.core.token,
    SYNAPSYS_WORKER_NAME = "host",
    SYNAPSYS_HEARTBEAT_INTERVAL = "1s",
    SYNAPSYS_EAGER_HEARTBEATS = "true",
    PEER_URL = self.peer_url,
    SILENT_URL = self.silent_url,
    TALKER_PORT = select(2, self.talker:getsockname()),
    SCRATCH = self.folder,
  }
  for name, value in pairs(changes or {}) do
    env[name] = value or nil
  end
  return env
end

-- Bodies wait for flags on the peer.
function Site:raise(flag)
  client.json("PUT", self.peer_url .. "/flags/" .. flag)
end

-- The Cheetah messages that the peer has had on a stream.
function Site:returns(stream)
  local messages = {}
  for index, text in ipairs(client.json("GET", self.peer_url .. "/history?stream=" .. stream)) do
    messages[index] = json.decode(text)
  end
  return messages
end

function Site:log(run_id)
  return table.concat(self.core:messages(run_id), "\n")
end

-- Waits for a Lua pattern in a run's log, and returns its first capture.
function Site:logs(run_id, pattern)
  local found, result = pcall(wait.till, pattern, function()
    return self:log(run_id):match(pattern)
  end)
  if not found then
    error(("no '%s' in the run's log:\n%s"):format(pattern, self:log(run_id)), 2)
  end
  return result
end

-- Waits until Core has had this many more beats.
function Site:beats(name, count)
  for _ = 1, count do
    local last = self.core:process(name).lastTouch
    wait.till("a heartbeat", function()
      return self.core:process(name).lastTouch ~= last
    end)
  end
end

-- Runs a process to its end, and returns its lines.
function Site:run(name, state)
  local run_id = self.core:start(name)
  local ended = wait.till(name .. " to end", function()
    local process = self.core:process(name)
    local over = process.currentState == "idle" or process.currentState == "failed"
    return over and process.ackToken >= process.desiredToken and process.currentState
  end)
  assert(ended == (state or "idle"), ("%s ended %s:\n%s"):format(name, ended, self:log(run_id)))
  return self.core:messages(run_id)
end

function Site:close()
  for _, started in ipairs(self.started) do
    started:close()
  end
  system.remove(self.folder)
end

return Site
