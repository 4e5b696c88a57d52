-- For LUA_INIT: from here on, the SDK's own code may neither read nor set an undeclared
-- global. Other libraries may, since busted and LuaSocket do.
local function check(name)
  local source = debug.getinfo(3, "S").source
  if source:find("/lua/synapsys/", 1, true) then
    error("the global '" .. tostring(name) .. "' is not declared", 3)
  end
end

setmetatable(_G, {
  __index = function(_, name)
    check(name)
  end,
  __newindex = function(globals, name, value)
    check(name)
    rawset(globals, name, value)
  end,
})
