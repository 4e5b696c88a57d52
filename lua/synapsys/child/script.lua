--- A standalone Lua script as a body.
local coroutines = require("synapsys.runtime.coroutines")
local errors = require("synapsys.base.errors")

local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

--- The script gets globals of its own, in which `os.exit` ends the run and not the program.
---@param arguments string[]
---@param on_exit fun(status: any)
---@return table
local function environment(arguments, on_exit)
  local globals = setmetatable({
    arg = { [0] = arguments[0], unpack(arguments) },
    os = setmetatable({ exit = on_exit }, { __index = os }),
  }, { __index = _G })
  globals._G = globals
  return globals
end

---@param path string
---@param ... string
---@return synapsys.Body
return function(path, ...)
  local arguments = { [0] = path, ... }
  if type(path) ~= "string" then
    errors.misuse("synapsys.script takes the path of a Lua file")
  end
  local loads, problem = loadfile(path)
  if not loads then
    errors.misuse("synapsys.script: %s", problem)
  end

  return function()
    local exit
    local globals = environment(arguments, function(status)
      exit = exit or { status = status }
      error(exit, 0)
    end)
    local chunk = assert(loadfile(path, "bt", globals))
    local ok, first, second = xpcall(chunk, coroutines.on_error, unpack(arguments))
    if exit then
      local status = exit.status
      if status == nil or status == true or status == 0 then
        return nil
      end
      return nil, ("%s exited with status %s"):format(path, status or 1)
    elseif not ok then
      error(first, 0)
    end
    return first, second
  end
end
