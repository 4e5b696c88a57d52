-- Where the host would take a child's exit status, a keeper stands between them.
local procfs = require("spec.support.procfs")
local support = require("spec.children.support")

local JOB = [[worker:progressive("job", function(ctx)
  for command in ("true,exit 7,exit 137,kill -9 $$,kill $$,kill -INT $$"):gmatch("[^,]+") do
    local result, problem = ctx:exec({ "sh", "-c", command })
    print(problem or result.status)
  end
  print(select(2, ctx:exec({ "no-such-program" })))
  local options = { stdout = "return", stderr = "return", env = { ["log.level"] = "a'$l" } }
  print(ctx:exec({ "printenv", "log.level" }, options).stdout)
  print(ctx:exec({ "grep", "SigIgn", "/proc/self/status" }, options).stdout)
  local result = ctx:exec({ "sh", "-c", "ls -m /proc/$$/fd; echo mine >&2" }, options)
  print(result.stdout .. result.stderr)
  print(synapsys.isolated("double", 21)(ctx))
  ctx:exec({ "sh", "-c", "trap '' TERM; sleep 60 & echo $! >pid; wait" }, { grace = "50ms" })
end)]]

local EXPECTED = {
  "0",
  "sh exited with status 7",
  "sh exited with status 137",
  "sh was ended by signal 9 (SIGKILL)",
  "sh was ended by signal 15 (SIGTERM)",
  "sh was ended by signal 2 (SIGINT)",
  "cannot run no-such-program: no such program on the PATH",
  "a'$l",
  "SigIgn:\t0000000000000000",
  "0, 1, 2",
  "mine",
  "42",
}

for host, shell in pairs({
  ["leaves SIGCHLD alone"] = 'exec "$@"',
  ["ignores SIGCHLD"] = 'exec env --ignore-signal=CHLD "$@"',
  ["blocks SIGCHLD"] = 'exec env --block-signal=CHLD "$@"',
  ["has closed stdin and stderr"] = 'exec env --ignore-signal=CHLD "$@" <&- 2>&-',
}) do
  describe("a child of a host that " .. host, function()
    local scratch = support.scratch(before_each, after_each)

    it("gets SIGTERM, however soon after its start it is cancelled", function()
      local source = [[worker:progressive("job", function(ctx)
        for microseconds = 20, 2000, 20 do
          ctx:timeout(microseconds / 1e6, ctx.exec, ctx, { "sleep", "60" }, { grace = "1h" })
        end
      end)]]
      scratch.worker(source, nil, nil, shell):reaches("job", "idle", 1)
    end)

    it("has its exact ending, and can be stopped", function()
      scratch.write("double.lua", "return function(_, number) return 2 * number end")
      local rig = scratch.worker(JOB, nil, nil, shell)
      local ignored = procfs.field(rig.child.pid, "SigIgn")
      local pid = scratch.line("pid")
      rig:answer({ "job", "stopping", 2 })
      rig:reaches("job", "idle", 2)
      assert.same(EXPECTED, rig:messages(1))
      assert.is_false(support.is_alive(pid))
      assert.equal(ignored, procfs.field(rig.child.pid, "SigIgn"))
    end)
  end)
end
