-- What is left of a child when its program exits, or when it cannot be tended.
local support = require("spec.children.support")
local system = require("spec.support.system")

describe("a child", function()
  local scratch = support.scratch(before_each, after_each)

  for idiom, command in pairs({
    ["exec > >(tee)"] = "exec > >(tee out >/dev/null) 2>&1; seq 20000",
    ["exec > >(sort)"] = "exec > >(sort -n >out); seq 20000 | tac",
    ["tee >(a slow reader)"] = "seq 20000 | tee >(tac | (sleep 0.2; tac) >out) >/dev/null",
  }) do
    it("lets its filter finish: " .. idiom, function()
      local options = { cwd = scratch.folder, grace = "1m" }
      assert(support.exec({ "bash", "-c", command }, options))
      assert.equal(
        system.shell("seq 20000 | cksum"),
        system.shell("cksum <" .. options.cwd .. "/out")
      )
    end)
  end

  local STUCK_FILTER = "sleep 60 | sh -c 'echo $$ >pid; exec cat' & until [ -s pid ]; do :; done"

  it("ends a filter that outlasts the grace", function()
    assert(support.exec({ "sh", "-c", STUCK_FILTER }, { cwd = scratch.folder, grace = "50ms" }))
    assert.is_false(support.is_alive(scratch.line("pid")))
  end)

  local function start(command)
    local job = 'worker:progressive("job", synapsys.command({ "sh", "-c", %q }), { grace = "1h" })'
    return scratch.worker(job:format(command))
  end

  it("does not wait for a filter after a stop", function()
    local rig = start("echo $$ >program; " .. STUCK_FILTER)
    support.await_death(scratch.line("program"))
    rig:answer({ "job", "stopping", 2 })
    rig:reaches("job", "idle", 2)
    assert.is_false(support.is_alive(scratch.line("pid")))
  end)

  it("does not wait for what is no filter #linux", function()
    start("sleep 60 & echo $! >pid"):reaches("job", "idle", 1)
    assert.is_false(support.is_alive(scratch.line("pid")))
  end)

  it("does not begin, nor harm the host, if it can get no thread #unsanitized #linux", function()
    local rig = scratch.worker(
      [[worker:progressive("job", function(ctx)
        print(select(2, ctx:exec({ "touch", "began" }, { stdin = ("x"):rep(1000000) })))
      end)]],
      nil,
      nil,
      'ulimit -s 1000000 && ulimit -v 1900000 && exec "$@"' -- room for one thread's stack
    )
    rig:reaches("job", "idle", 1)
    assert.same({ "cannot run touch: Resource temporarily unavailable" }, rig:messages(1))
    assert.is_nil(scratch.read("began"))
  end)
end)
