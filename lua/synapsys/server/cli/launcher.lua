--- Runs a user's script in a child process, with every worker in it pointed at the local Core.
local native = require("synapsys.native")

local launcher = {}

--- The exit status of a child that has already said why its script failed.
launcher.EXPLAINED = 70

-- Settings of the way to a real Core. They would misdirect a local worker, or fail it.
local REMOTE_SETTINGS = { "proxy", "ca_file", "client_cert", "client_key" }

--- The parent's side.
---@param interpreter string
---@param script string
---@param core synapsys.server.Core
---@return table? child
---@return string? problem
function launcher.spawn(interpreter, script, core)
  ---@type table<string, string|false>
  local env = { SYNAPSYS_CORE_URL = core.url, SYNAPSYS_CORE_TOKEN = core.token }
  for _, name in ipairs(REMOTE_SETTINGS) do
    env["SYNAPSYS_" .. name:upper()] = false
  end
  local source = "package.path, package.cpath = %q, %q "
    .. "require('synapsys.server.cli.launcher').run(%q, %q)"
  source = source:format(package.path, package.cpath, interpreter, script)
  return native.spawn({
    words = { interpreter, "-e", source },
    env = env,
    inherits_stdin = true,
    grace = math.huge, -- its own shutdown has a budget, and a second interrupt ends that
  })
end

---@param script string
---@return fun(given: table?): table
local function local_options(script)
  local url, token = os.getenv("SYNAPSYS_CORE_URL"), os.getenv("SYNAPSYS_CORE_TOKEN")
  local stem = script:gsub("^.*/", ""):gsub("(.)%.lua$", "%1")
  local count = 0
  return function(given)
    count = count + 1
    local options = {}
    for name, value in pairs(given or {}) do
      options[name] = value
    end
    for _, name in ipairs(REMOTE_SETTINGS) do
      options[name] = nil
    end
    if options.worker_name == nil and not (os.getenv("SYNAPSYS_WORKER_NAME") or ""):find("%S") then
      options.worker_name = count == 1 and stem or stem .. "-" .. count
    end
    options.core_url, options.core_token, options.enabled = url, token, true
    options.heartbeat_interval, options.eager_heartbeats = 1, true
    options.returns = require("synapsys.cheetah").client({
      url = url .. "/cheetah/returns",
      token = token,
      client_id = "dev-" .. count,
    })
    return options
  end
end

--- A message handler that gives the error's first line, and where in the script it arose.
---@param script string
---@return fun(failure: any): string
local function in_one_line(script)
  return function(failure)
    local cause = (tostring(failure):match("%S[^\r\n]*") or "an error"):gsub(":$", "")
    for level = 2, 100 do
      local frame = debug.getinfo(level, "Sl")
      if frame and frame.source == "@" .. script and not cause:find(frame.short_src, 1, true) then
        return ("%s:%d: %s"):format(script, frame.currentline, cause)
      end
    end
    return cause
  end
end

--- The child's side.
---@param interpreter string
---@param script string
function launcher.run(interpreter, script)
  require("synapsys.options.settings").override(local_options(script))
  io.stdout:setvbuf("line")
  _G.arg = { [-1] = interpreter, [0] = script }
  local ok, cause = xpcall(function()
    assert(loadfile(script))()
  end, in_one_line(script))
  if not ok then
    io.stderr:write("synapsys dev: ", cause, "\n")
    os.exit(launcher.EXPLAINED, true)
  end
end

return launcher
