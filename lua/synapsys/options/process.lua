--- What describes a process: its name, its body and its options.
local duration = require("synapsys.options.duration")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

---@alias synapsys.Body fun(ctx: synapsys.Context): any, any

---@class synapsys.ProcessOptions
---@field on_stop? fun(ctx: synapsys.Context) runs once after a stop, a shutdown or the timeout
---@field timeout? synapsys.Duration after which a run is cancelled, and fails
---@field grace? synapsys.Duration how long a cancelled child process has to end; default 5 s

local process = {}

---@type synapsys.Type
local function above_zero(value)
  local seconds, expected = duration.seconds(value)
  if seconds == 0 then
    return nil, "more than zero; leave it out for no limit"
  end
  return seconds, expected
end

---@type synapsys.Field[]
process.FIELDS = {
  { "on_stop", types.callback },
  { "timeout", above_zero },
  { "grace", duration.seconds, default = 5 },
}

--- Raises if any part is wrong.
---@param kind "endless"|"progressive"
---@param name any
---@param body any
---@param options any
---@return synapsys.Process
function process.read(kind, name, body, options)
  local method = "worker:" .. kind
  name = schema.check(types.name, name, method .. "'s first argument")
  body = schema.check(types.callback, body, "the body of '" .. name .. "'")
  local values = schema.read(process.FIELDS, options, method)
  values.name, values.type, values.body = name, kind, body
  return values --[[@as synapsys.Process]]
end

return process
