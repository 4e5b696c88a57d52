--- `pairs`, for a loop that can grow hot and must not miss an entry. The LuaJIT of Debian 12
--- miscompiles such loops: it may skip a whole table, or crash. It never compiles a C function.
local native = require("synapsys.native")
local stdlib = require("synapsys.base.stdlib")

local next = native.next

---@type fun(table: table): (fun(table: table, key: any): any, any), table
return not stdlib.jit and pairs or function(table)
  return next, table
end
