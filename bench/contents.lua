-- The benchmarks, in the order of docs/performance.md. Each runs on both VMs unless it has `vms`.
-- A row whose name begins with one of its `headlines` goes in the first table instead of its own.
local ONCE = { "lua5.4" }

return {
  {
    name = "beats",
    heading = "Heartbeats",
    vms = ONCE,
    headlines = { "CPU per steady beat, 1,000", "Private memory, 12" },
  },
  { name = "latency", heading = "Heartbeats", headlines = { "From Core's reply to the body's" } },
  { name = "capture", heading = "Output", headlines = { "A captured 80-byte `print`, against" } },
  { name = "logs", heading = "Output" },
  {
    name = "calls",
    heading = "Calls and tasks",
    headlines = { "`ctx:checkpoint()`", "An idle `step` with 10,000" },
  },
  {
    name = "scopes",
    heading = "Calls and tasks",
    headlines = { "Spawn and wait", "Lua memory of a sleeping run" },
  },
  { name = "growth", heading = "Growth" },
  {
    name = "children",
    heading = "Child processes",
    headlines = { "`ctx:exec` of `true`, against", "An isolated body that uses" },
  },
  {
    name = "requests",
    heading = "Requests and sockets",
    headlines = { "`ctx:request`, GET over HTTPS" },
  },
  { name = "json", heading = "JSON" },
  { name = "cheetah_client", heading = "Cheetah" },
  { name = "cheetah_node", heading = "Cheetah", vms = ONCE },
  { name = "nginx", heading = "Requests to nginx", vms = ONCE, headlines = { "Instructions" } },
  { name = "hosts", vms = ONCE },
}
