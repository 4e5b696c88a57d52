-- The layers of the source, from the top down. A file may use its own layer and those below it,
-- but no files may use each other in a circle. A name is a folder or a file, without its extension;
-- the longest that fits a path counts.
return {
  c = {
    root = "csrc",
    layers = {
      { "server", "static" },
      { "binding" },
      { "worker" },
      { "cheetah" },
      { "io" },
      { "http" },
      { "protocol" },
      { "json" },
      { "os" },
      { "base" },
    },
    -- Only this folder may ask which system it is built for.
    system = "os",
    -- These use neither that folder nor any header beyond ISO C's.
    pure = { "protocol", "json", "base" },
  },
  lua = {
    root = "lua/synapsys",
    layers = {
      { "host/luanti" }, -- it loads the whole SDK
      { "init", "worker", "context", "testing", "child/inside" },
      { "host" },
      { "server/cli" },
      { "server/core" },
      { "server/console" },
      { "server/ledger" },
      { "server" },
      { "cheetah" },
      { "child" },
      { "runtime" },
      { "options" },
      { "base", "json" },
    },
  },
}
