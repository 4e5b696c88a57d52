-- A fork that does not exec, made while the host has children.
local Child = require("spec.support.child")
local programs = require("spec.hosts.support.programs")
local Site = require("spec.hosts.support.site")
local support = require("spec.children.support")
local system = require("spec.support.system")

local PRELUDE = [[
  local native = require("synapsys.native")
  local function spawn(plan)
    plan.grace, plan.max_bytes = 1, 100
    return assert(native.spawn(plan))
  end
  local function fork_and_stay()
    if fork() ~= 0 then return end
    repeat native.sleep(0.01) until not os.rename(folder, folder)
    os.exit(0)
  end
]]

describe("a host's fork", function()
  local site

  Site.for_each_spec(function(...)
    site = ...
  end)

  local function start(source, shell)
    source = ("local folder = %q "):format(site.folder) .. PRELUDE .. source
    local script = system.write(site.folder .. "/script.lua", source)
    local words = { "sh", "-c", shell or 'exec "$@"', "sh", programs.path("states"), 1, 1, script }
    return site:keep(Child.start(words, { env = programs.env(site) }))
  end

  it("does not hold a child's stdin open", function()
    local host = start([[
      local words = { "sh", "-c", 'until [ -e "$0/go" ]; do sleep 0.01; done; wc -c', folder }
      local child = spawn({ words = words, input = ("x"):rep(2000000) })
      fork_and_stay()
      io.open(folder .. "/go", "w"):close()
      repeat native.sleep(0.01) until child:take()
      os.exit(0)
    ]])
    host:prints("2000000")
  end)

  it("does not keep a child alive after the host's death", function()
    local host = start([[
      local child = spawn({ words = { "sh", "-c", "echo pid $$; exec sleep 60" } })
      fork_and_stay()
      io.stdout:write("forked\n"):flush()
      native.sleep(60)
    ]])
    host:prints("forked")
    host:prints("pid %d+\n")
    host:signal("KILL")
    support.await_death(host:stdout():match("pid (%d+)"))
  end)

  it("can run programs although a child was flooding the host's stream", function()
    local host = start(
      [[
      local testing = require("synapsys.testing")
      local function exec(ctx) assert(ctx:exec({ "echo" })) end
      testing.run(function(ctx)
        ctx:spawn(ctx.exec, ctx, { "cat", "/dev/zero" })
        for _ = 1, 20 do
          exec(ctx)
          local pid = fork()
          if pid == 0 then
            os.exit(testing.run(exec, { exec = "real" }).error and 1 or 0)
          end
          assert(wait(pid) == 0)
        end
        io.stderr:write("all ran\n")
        os.exit(0)
      end, { exec = "real" })
    ]],
      'mkfifo "$4.fifo"; cat "$4.fifo" >/dev/null & exec "$@" >"$4.fifo"'
    )
    host:prints("all ran")
  end)
end)
