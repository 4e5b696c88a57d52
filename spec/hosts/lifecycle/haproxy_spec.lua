require("spec.hosts.support.lifecycle")("HAProxy")
