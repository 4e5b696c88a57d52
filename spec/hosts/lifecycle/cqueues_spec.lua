require("spec.hosts.support.lifecycle")("cqueues")
