require("spec.hosts.support.lifecycle")("Luanti")
