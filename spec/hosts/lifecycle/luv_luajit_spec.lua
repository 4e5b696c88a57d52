require("spec.hosts.support.lifecycle")("luv on LuaJIT")
