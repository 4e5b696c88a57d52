--- The worker's settings: an option wins over its `SYNAPSYS_*` variable, and that over the default.
local ambient = require("synapsys.base.ambient")
local connection = require("synapsys.options.connection")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")
local secrets = require("synapsys.base.secrets")
local types = require("synapsys.options.types")

---@alias synapsys.Duration number|string seconds, or text with units such as "250ms" or "1m30s"
---@alias synapsys.Level "debug"|"info"|"warn"|"error"
---@alias synapsys.Logger table|fun(level: synapsys.Level, message: string)

---@class synapsys.Options: synapsys.ConnectionOptions
---@field core_url? string required
---@field core_token? string
---@field worker_name? string required, and different for each replica
---@field enabled? boolean default true
---@field host? string default: the hostname
---@field heartbeat_interval? synapsys.Duration whole seconds; default 5 s
---@field eager_heartbeats? boolean also beat soon after a change; default false
---@field fail_fast? boolean refuse to start unless Core takes the first beat; default false
---@field shutdown_timeout? synapsys.Duration default 10 s
---@field capture_console? boolean send the output of runs to Core; default true
---@field log_level? synapsys.Level|"silent" default "info"
---@field logger? synapsys.Logger default: stderr, or the host's log
---@field log_queue_bytes? integer default 8 MiB
---@field log_batch_lines? integer default 100,000
---@field log_batch_bytes? integer default 16 MiB
---@field log_line_characters? integer default 16,000
---@field interpreter? string the Lua program that runs scripts and isolated bodies
---@field returns? synapsys.cheetah.Client where progress and results go

local settings = {}

local PREFIX = "SYNAPSYS_"

---@type synapsys.Type
local function whole_seconds(value)
  local seconds, expected = types.time_setting(value)
  if seconds and seconds % 1 ~= 0 then
    return nil, "a whole number of seconds"
  end
  return seconds, expected
end

---@type synapsys.Type
local function cheetah_client(value)
  return type(value) == "table" and value._serve and value or nil,
    'a client from require("synapsys.cheetah").client()'
end

local FIELDS = connection.with_fields({
  { "core_url", types.base_url, secret = true },
  { "core_token", types.token, secret = true },
  { "worker_name", types.name },
  { "enabled", types.boolean, default = true },
  { "host", types.name },
  { "heartbeat_interval", whole_seconds, default = 5 },
  { "eager_heartbeats", types.boolean, default = false },
  { "fail_fast", types.boolean, default = false },
  { "shutdown_timeout", types.time_setting, default = 10 },
  { "capture_console", types.boolean, default = true },
  { "log_level", types.threshold, default = "info" },
  { "logger", types.logger, option_only = true },
  { "log_queue_bytes", types.integer(4096, 1073741824), default = 8388608 },
  { "log_batch_lines", types.integer(1, 100000), default = 100000 },
  { "log_batch_bytes", types.integer(1024, 67108864), default = 16777216 },
  { "log_line_characters", types.integer(16, 100000), default = 16000 },
  { "interpreter", types.path },
  { "returns", cheetah_client, option_only = true },
})

--- Every setting's name, in the manual's order.
---@type string[]
settings.names = {}
for index, field in ipairs(FIELDS) do
  settings.names[index] = field[1]
end

---@type (fun(options: table): table)?
local rewrite

--- Lets a launcher rewrite a copy of the options that each later `synapsys.new` is given.
---@param rewriter? fun(options: table): table
function settings.override(rewriter)
  rewrite = rewriter
end

---@param name string
---@return string
local function how_to_set(name)
  local variable = PREFIX .. name:upper()
  local advice = string.format("pass the option %s, or set %s", name, variable)
  local further_step = ambient.variable_advice(variable)
  if further_step then
    return advice .. " and " .. further_step
  elseif name == "core_url" then
    return advice .. " (to try a script without Core, run: synapsys dev SCRIPT)"
  end
  return advice
end

--- Raises if a setting is wrong.
---@param options? synapsys.Options
---@return table<string, any> values
---@return table<string, string> sources "option", "default" or a variable's name
function settings.resolve(options)
  local given = options or {}
  if rewrite and type(given) == "table" then
    local copy = {}
    for name, value in pairs(given) do
      copy[name] = value
    end
    given = rewrite(copy)
  end
  -- First of all, as a token may have been pasted into a setting whose value a message shows. A
  -- body can print the variable even if an option overrides it.
  local hidden, option = {}, type(given) == "table" and given.core_token
  secrets.hide(hidden, type(option) == "string" and types.trim(option))
  secrets.hide(hidden, schema.variable(PREFIX .. "CORE_TOKEN"))

  local values, sources = schema.read(FIELDS, given, "synapsys.new", PREFIX)
  for _, name in ipairs({ "core_url", "worker_name" }) do
    if values.enabled and not values[name] then
      errors.misuse("%s is required: %s", name, how_to_set(name))
    end
  end
  values.secrets = hidden
  connection.check(values)
  values.host = values.host or native.hostname()
  return values, sources --[[@as table]]
end

--- What is allowed, but probably not meant.
---@param values table<string, any>
---@return string?
function settings.concern(values)
  if not values.core_token then
    return "core_token is not set, so Core may refuse this worker: " .. how_to_set("core_token")
  elseif connection.is_exposed(values.core_url) then
    return "core_url uses http, so the token crosses the network in the clear; use https"
  end
end

return settings
