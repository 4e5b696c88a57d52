require("spec.hosts.support.lifecycle")("a C program")
