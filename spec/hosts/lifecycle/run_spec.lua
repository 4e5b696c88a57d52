require("spec.hosts.support.lifecycle")("worker:run()")
