--- The parts of Lua's library that a host may leave out. Each is nil if it is missing.

--- Under strict globals, even reading an undeclared one raises.
---@param read fun(): any
---@return any
local function optional(read)
  local declared, value = pcall(read)
  return declared and value or nil
end

-- stylua: ignore
local stdlib = {
  debug = optional(function() return debug end),
  io = optional(function() return io end),
  jit = optional(function() return jit end),
  os = optional(function() return os end),
}

---@param name string
---@return string?
function stdlib.getenv(name)
  local getenv = stdlib.os and stdlib.os.getenv
  return getenv and getenv(name) or nil
end

return stdlib
