require("spec.hosts.support.lifecycle")("a stepped loop")
