--- The node's options. Misuse raises.
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local options = {}

local LONGEST_RETENTION = 100 * 365 * 86400

options.count = types.integer(1, 2 ^ 53 - 1)

---@param value any
---@param what string
function options.check_text(value, what)
  schema.check(types.text, value, what)
end

---@type synapsys.Type
local function count_or_false(value)
  if value == false then
    return false
  end
  return (options.count(value)), "a whole number above zero, or false"
end

---@type synapsys.Type
local function milliseconds(value)
  local seconds, expected = duration.seconds(value)
  if seconds and (seconds == 0 or seconds > LONGEST_RETENTION) then
    return nil, "more than zero and at most 100 years (leave it out to keep everything)"
  end
  return seconds and math.ceil(seconds * 1000), expected
end

---@type synapsys.Type
local function adapter_list(value)
  local valid = type(value) == "table"
  for index, adapter in pairs(valid and value or {}) do
    valid = valid and type(index) == "number" and type(adapter) == "table"
    valid = valid and types.callback(adapter.matches) and types.callback(adapter.project)
  end
  return valid and value or nil, "a list of tables with the functions matches and project"
end

local NODE = {
  { "sqlite", types.text },
  { "redis", types.text, secret = true },
  { "max_message_bytes", count_or_false, default = 1024 * 1024 },
  { "retention", types.table },
  {
    "adapters",
    adapter_list,
    default = {
      require("synapsys.cheetah.node.adapter.worker"),
      (require("synapsys.cheetah.node.adapter.browser")),
    },
  },
}

local RETENTION = {
  { "max_messages", options.count },
  { "max_age", milliseconds },
  { "identities", milliseconds },
}

---@class synapsys.cheetah.Retention
---@field max_messages? integer
---@field max_age_ms? integer
---@field identities_ms? integer

---@return synapsys.cheetah.Retention
local function read_retention(given)
  local retention = schema.read(RETENTION, given, "retention")
  if retention.identities and retention.identities < (retention.max_age or math.huge) then
    errors.misuse(
      "retention.identities needs a retention.max_age that is no longer, "
        .. "or a retry could enter history twice"
    )
  end
  return {
    max_messages = retention.max_messages,
    max_age_ms = retention.max_age,
    identities_ms = retention.identities,
  }
end

---@param given any
---@return table<string, any>
function options.read(given)
  local settings = schema.read(NODE, given, "the node")
  if (settings.sqlite == nil) == (settings.redis == nil) then
    errors.misuse('the node needs one store: sqlite = "returns.db" or redis = "redis://host"')
  end
  settings.retention = read_retention(settings.retention)
  return settings
end

return options
