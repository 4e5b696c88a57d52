require("spec.hosts.support.lifecycle")("luv")
