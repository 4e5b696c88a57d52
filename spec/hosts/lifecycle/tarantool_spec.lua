require("spec.hosts.support.lifecycle")("Tarantool")
