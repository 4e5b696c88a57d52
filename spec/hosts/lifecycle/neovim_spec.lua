require("spec.hosts.support.lifecycle")("Neovim")
