require("spec.hosts.support.lifecycle")("Copas")
