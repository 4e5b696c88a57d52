-- Debian 12's LuaJIT can miscompile a hot `pairs` loop: it swaps a pointer as 32 bits, and crashes.
-- luassert's comparison of tables meets that.
local jit = rawget(_G, "jit")
if jit then
  jit.off(require("luassert.util").deepcompare)
end
