require("spec.hosts.support.lifecycle")("OpenResty")
