--- What `synapsys.isolated` asks of a module, in a child and under `synapsys.testing` alike.
local codec = require("synapsys.child.codec")

local module = {}

---@param name string
---@return function
function module.load(name)
  local value = require(name)
  local meta = getmetatable(value)
  if type(value) ~= "function" and not (type(meta) == "table" and meta.__call) then
    local message = "[Synapsys] the module '%s' must return a function(ctx, ...); it gave a %s"
    error(message:format(name, type(value)), 0)
  end
  return value
end

--- The text of what its function returned; or nil, and why it has none.
---@param name string
---@param ... any
---@return string? text
---@return string? problem
function module.encode_results(name, ...)
  local text, problem, position = codec.encode(...)
  if position == 2 and not (...) then -- a returned error is worth more as text than not at all
    text = codec.encode((...), require("synapsys.base.errors").describe((select(2, ...))))
  end
  return text,
    not text and ("[Synapsys] result %d of '%s': %s"):format(position, name, problem) or nil
end

return module
