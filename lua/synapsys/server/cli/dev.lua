--- `synapsys dev`: the local Core, the Cheetah node and the console, with a script as their worker.
local cheetah_node = require("synapsys.cheetah.node")
local launcher = require("synapsys.server.cli.launcher")
local local_core = require("synapsys.server.core")
local native = require("synapsys.server.native")
local now = require("synapsys.native").now

local CHECK_EVERY = 0.05
local LINGER = 1.5
local SIGTERM = 15
-- The ledger keeps what the console shows, so the node need only remember enough to spot a retry.
local RETENTION = { max_messages = 1000, max_age = "30s", identities = "30s" }
local NODE_OPTIONS = { sqlite = ":memory:", retention = RETENTION }

---@param core synapsys.server.Core
---@param script? string
local function print_addresses(core, script)
  print("Console: " .. core.url)
  if script then
    print("Worker:  " .. script)
  else
    print("Point a worker at it with:")
    print(("  export SYNAPSYS_CORE_URL=%s SYNAPSYS_CORE_TOKEN=%s"):format(core.url, core.token))
  end
  print("Press Ctrl-C to stop.")
end

--- What to tell the user of a script that has ended.
---@param core synapsys.server.Core
---@param script string
---@param ending synapsys.Ending
---@return integer status
---@return string? problem
local function verdict(core, script, ending)
  local code = ending.signal or ending.status or 1
  if ending.signal then
    if code == SIGTERM and native.interrupts() > 0 then
      return 0
    end
    return 128 + code, ("%s was ended by signal %d"):format(script, code)
  elseif code == launcher.EXPLAINED then
    return 1
  elseif code ~= 0 then
    return code, ("%s exited with status %d"):format(script, code)
  elseif not core.ledger.workers[1] and native.interrupts() == 0 then
    return 1, script .. " ended without running a worker: finish it with assert(worker:run())"
  end
  return 0
end

--- Gives a command that is following a run the time to read what the final heartbeat brought.
---@param core synapsys.server.Core
local function linger(core)
  local read_at, deadline = core.ledger.logs_read_at, now() + LINGER
  local is_followed = read_at and now() - read_at < LINGER
  while is_followed and now() < deadline and native.interrupts() < 2 do
    core:step(CHECK_EVERY)
  end
end

--- Serves until the script ends. The first interrupt asks it to, and the second insists.
---@param core synapsys.server.Core
---@param script string
---@param child table
---@return integer status
---@return string? problem
local function supervise(core, script, child)
  local asked, ending = false, child:take()
  while not ending do
    if native.interrupts() > 1 then
      return 1, script .. " was killed before it had shut down"
    elseif native.interrupts() == 1 and not asked then
      asked = true
      child:cancel()
    end
    core:step(CHECK_EVERY)
    ending = child:take()
  end
  linger(core)
  return verdict(core, script, ending)
end

---@param core synapsys.server.Core
---@param arguments table
---@return integer status
---@return string? problem
local function serve(core, arguments)
  local script = arguments.script
  print_addresses(core, script)
  if not script then
    while native.interrupts() == 0 do
      core:step(CHECK_EVERY)
    end
    return 0
  end
  local child, failure = launcher.spawn(arguments.interpreter, script, core)
  if not child then
    return 1, ("cannot run %s: %s"):format(arguments.interpreter, failure)
  end
  local status, problem = supervise(core, script, child)
  child:close()
  return status, problem
end

---@param arguments { script: string?, port: integer, token: string?, interpreter: string }
---@return integer status
---@return string? problem
return function(arguments)
  if arguments.script then
    local loaded, problem = loadfile(arguments.script)
    if not loaded then
      return 1, problem
    end
  end
  if not package.searchpath("dbd.sqlite3", package.cpath) then
    return 1, "install LuaDBI's SQLite driver: the rock luadbi-sqlite3, or Debian's lua-dbi-sqlite3"
  end
  local node, failure = cheetah_node.new(NODE_OPTIONS)
  if not node then
    return 1, failure
  end
  native.catch_interrupts()
  local core, refusal =
    local_core.new({ port = arguments.port, token = arguments.token, node = node })
  if not core then
    return 1, refusal .. "; choose another port with --port"
  end
  local status, problem = serve(core, arguments)
  core:close()
  node:close()
  return status, problem
end
