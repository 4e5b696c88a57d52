require("spec.hosts.support.lifecycle")("cqueues on LuaJIT")
