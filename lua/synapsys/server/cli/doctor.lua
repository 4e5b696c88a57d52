--- `synapsys doctor`: shows the settings, and checks the way to Core without sending a heartbeat.
local json = require("synapsys.json")
local native = require("synapsys.native")
local probe = require("synapsys.runtime.probe")
local schema = require("synapsys.options.schema")
local secrets = require("synapsys.base.secrets")
local settings = require("synapsys.options.settings")

-- A script may pass these as options, so their absence must not hide the other settings.
local STAND_INS = { core_url = "http://localhost", worker_name = "doctor" }
local OPTION_ONLY = { logger = true, returns = true }

local NOT_A_CORE = {
  "this is not a Core",
  "Check the port and the path prefix of SYNAPSYS_CORE_URL. It ends before /api.",
}

-- Each is a finding and its remedy.
local DIAGNOSES = {
  dns = {
    "the host name does not resolve",
    "Check its spelling in SYNAPSYS_CORE_URL, and this machine's DNS or VPN.",
  },
  refused = {
    "the connection was refused",
    "Start Core, or check the port. Inside a container, localhost is the container itself.",
  },
  tls = {
    "TLS failed",
    "For a private authority set SYNAPSYS_CA_FILE. Check the certificate's name and dates, "
      .. "and that the port speaks https.",
  },
  proxy = {
    "the proxy failed",
    "Check its address and credentials, or go direct: unset SYNAPSYS_PROXY, "
      .. "and list Core's host in no_proxy.",
  },
  timeout = {
    "the request timed out",
    "Look for a firewall that drops packets. For a slow link, raise SYNAPSYS_CONNECT_TIMEOUT "
      .. "and SYNAPSYS_REQUEST_TIMEOUT.",
  },
  network = {
    "the connection broke",
    "Check that the port speaks HTTP, and whether the URL should start with https.",
  },
  redirect = {
    "the URL redirects",
    "Workers follow no redirect. Set SYNAPSYS_CORE_URL to the final address, often the https one.",
  },
  guarded = {
    "something in front of Core wants credentials",
    "Core's /api/health is public. Let it and the heartbeat route through that gateway.",
  },
  unhealthy = {
    "Core, or a gateway in front of it, is unhealthy",
    "Read Core's log, and check its database.",
  },
}

---@param url string
---@return string
local function without_credentials(url)
  local scheme, rest = url:match("^(%w+://)(.*)$")
  return (scheme or "") .. (rest or url):gsub("^.*@", "(hidden)@")
end

---@param name string
---@param value any
---@return string
local function shown(name, value)
  if value == nil then
    return "(not set)"
  elseif name == "core_token" then
    return "(hidden)"
  elseif name == "proxy" then
    return without_credentials(value)
  elseif type(value) == "number" then
    return ("%.14g"):format(value)
      .. ((name:find("timeout$") or name:find("interval$")) and "s" or "")
  end
  return (tostring(value):gsub("%c", "?"))
end

---@return table<string, any> values
---@return table<string, string> sources
local function resolve()
  local options = {}
  for name, value in pairs(STAND_INS) do
    options[name] = not schema.variable("SYNAPSYS_" .. name:upper()) and value or nil
  end
  local values, sources = settings.resolve(options)
  for name in pairs(options) do
    values[name], sources[name] = nil, "default"
  end
  return values, sources
end

--- The variable that libcurl would take its proxy from.
---@param values table<string, any>
---@return string? name
local function proxy_variable(values)
  return not values.proxy and native.proxy_variable(values.core_url) or nil
end

---@param result synapsys.Probe
---@param values table<string, any>
---@return string[]? diagnosis nil if Core is healthy
---@return string? evidence
local function diagnose(result, values)
  local status, cause = result.status, result.cause
  if cause == "ok" then
    local health = json.decode(result.body)
    if json.type(health) == "object" and health.status == "ok" then
      return nil
    end
    return NOT_A_CORE, ('HTTP %d, but the body is not {"status":"ok"}'):format(status)
  elseif cause == "status" then
    local kind = (status >= 500 and "unhealthy")
      or (status < 400 and "redirect")
      or ((status == 401 or status == 403) and "guarded")
    return DIAGNOSES[kind] or NOT_A_CORE, ("HTTP %d"):format(status)
  elseif cause == "refused" and proxy_variable(values) then
    -- libcurl's message names the host that it tried to reach.
    local host = values.core_url:match("://%[(.-)%]") or values.core_url:match("://([^/:]+)")
    cause = result.message:lower():find(" " .. host:lower() .. " ", 1, true) and cause or "proxy"
  end
  return DIAGNOSES[cause] or NOT_A_CORE, result.message:match("^[^:]+: (.*)") or result.message
end

---@param values table<string, any>
---@param sources table<string, string>
---@param say fun(line: string)
local function show_settings(values, sources, say)
  say("Settings (an option in a script would win over these)")
  for _, name in ipairs(settings.names) do
    if not OPTION_ONLY[name] then
      say(("  %-20s %-32s %s"):format(name, shown(name, values[name]), sources[name]))
    end
  end
  say("")
end

---@param values table<string, any>
---@param say fun(line: string)
local function show_warnings(values, say)
  local concern, proxy = settings.concern(values), proxy_variable(values)
  if concern then
    say("Warning: " .. concern)
  end
  if not values.enabled then
    say("Warning: SYNAPSYS_ENABLED is off, so a worker would not connect at all")
  end
  if proxy then
    local address = without_credentials(schema.variable(proxy) or "")
    say(("Note: %s is %s, and applies unless no_proxy lists Core's host"):format(proxy, address))
  end
end

---@return integer status
---@return string? problem
return function()
  local valid, values, sources = pcall(resolve)
  if not valid then
    return 1, (tostring(values):gsub("^%[Synapsys%] ", ""))
  end
  local function say(line)
    print(secrets.conceal(line, values.core_token))
  end
  show_settings(values, sources, say)
  if not values.core_url then
    return 1, "there is nothing to check: set SYNAPSYS_CORE_URL to Core's address"
  end
  show_warnings(values, say)
  say("GET " .. values.core_url .. "/api/health")
  local diagnosis, evidence = diagnose(probe.run(values), values)
  if not diagnosis then
    say("OK: Core is healthy. The token was not tried, as only a heartbeat can do that.")
    return 0
  end
  say("Problem: " .. diagnosis[1])
  say("  Seen:   " .. evidence)
  say("  Remedy: " .. diagnosis[2])
  return 1
end
