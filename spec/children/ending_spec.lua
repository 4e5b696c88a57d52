-- How a real worker's children end: by a stop, a shutdown or the worker's death.
local Rig = require("spec.sdk.rig")
local procfs = require("spec.support.procfs")
local support = require("spec.children.support")
local wait = require("spec.support.wait")

local STUBBORN = [[{ "sh", "-c", "trap '' TERM; sleep 60 & echo $! >pid; wait" }]]

describe("a worker's child", function()
  local scratch = support.scratch(before_each, after_each)

  local function command(words, options)
    return ('worker:progressive("job", synapsys.command(%s), %s)'):format(words, options or "{}")
  end

  it("keeps its process stopping until all of it is gone", function()
    local words =
      [[{ "sh", "-c", "(trap '' TERM; echo >ready; until [ -e go ]; do sleep 0.01; done) & wait" }]]
    local rig = scratch.worker(command(words, '{ grace = "1m" }'))
    scratch.line("ready")
    rig:answer({ "job", "stopping", 2 })
    rig:reaches("job", "stopping", 2)
    rig:answer()
    assert.equal("stopping", rig:beat().of.job.state)
    scratch.write("go", "")
    rig:reaches("job", "idle", 2)
  end)

  it("is read, stopped and then killed while a body holds the VM", function()
    local words =
      [[{ "sh", "-c", "trap 'echo asked' TERM; echo $$ >pid; while :; do sleep 0.01; done" }]]
    local rig = scratch.worker(command(words, '{ grace = "200ms" }') .. [[
      worker:progressive("hog", function(ctx)
        while not io.open("pid") do ctx:sleep(0.01) end
        local file = io.open("hogging", "w") file:write("\n") file:close()
        while not io.open("enough") do require("synapsys.native").sleep(0.01) end
      end)]], { "job", "hog" })
    scratch.line("hogging")
    rig:answer({ "job", "stopping", 2 })
    support.await_death(scratch.line("pid"))
    rig:till("the child's line", function()
      return table.concat(rig:messages(1)):find("asked")
    end)
    scratch.write("enough", "")
    rig:reaches("job", "idle", 2)
  end)

  it("is found after moving to a group of its own #linux", function()
    local rig = scratch.worker(
      command([[{ "sh", "-c", "timeout 60 sh -c 'echo $$ >pid; exec sleep 60'; :" }]])
    )
    local pid = scratch.line("pid")
    rig:answer({ "job", "stopping", 2 })
    rig:reaches("job", "idle", 2)
    assert.is_false(support.is_alive(pid))
  end)

  for kind, body in pairs({
    command = "synapsys.command(" .. STUBBORN .. ', { grace = "1h" })',
    cleanup = "function(ctx) ctx:defer(function() ctx:exec(" .. STUBBORN .. ") end) end",
    ["os.execute"] = "function() os.execute((" .. STUBBORN .. ")[3]) end",
    ["isolated body's command"] = 'synapsys.isolated("shielded")',
  }) do
    local function start()
      scratch.write(
        "shielded.lua",
        "return function(c) c:shield(c.exec, c, " .. STUBBORN .. ") end"
      )
      local rig = scratch.worker('worker:progressive("job", ' .. body .. ")", nil, {
        shutdown_timeout = "2s",
      })
      return rig, scratch.line("pid")
    end

    it("is ended in time for the final beat: " .. kind, function()
      local rig, pid = start()
      rig.child:signal("INT")
      local status, beats = rig:till_exit()
      assert.same({ 0, "idle" }, { status, beats[#beats].of.job.state }, rig.child:stderr())
      assert.matches("cut short by a shutdown", table.concat(rig:messages(1)))
      support.await_death(pid)
    end)

    it("does not outlive kill -9 of the worker: " .. kind, function()
      local rig, pid = start()
      rig:reaches("job", "running", 1)
      rig.child:signal("KILL")
      support.await_death(pid)
    end)
  end

  it("is left alone in the background of os.execute, and can still write", function()
    local rig = scratch.worker([[worker:progressive("job", function()
      os.execute("(until [ -e go ]; do sleep 0.01; done; echo late; echo >survived) &")
    end)]])
    rig:reaches("job", "idle", 1)
    rig.child:signal("TERM")
    rig:till_exit()
    scratch.write("go", "")
    scratch.line("survived")
    wait.till("its line", function()
      return rig.child:stdout() == "late\n"
    end)
  end)

  it("gets no credential unless it is given one", function()
    local rig = scratch.worker(
      [[worker:progressive("job", function(ctx)
        os.execute("env >shell")
        local env = { SYNAPSYS_CORE_TOKEN = "own" }
        assert(ctx:exec({ "env" }, { stdout = { file = "exec" }, env = env }))
      end)]],
      nil,
      { cheetah_token = "for-cheetah" },
      'COPY=$SYNAPSYS_CORE_TOKEN exec "$@"'
    )
    rig:reaches("job", "idle", 1)
    assert.matches("SYNAPSYS_CORE_URL=", scratch.read("shell"))
    assert.matches("SYNAPSYS_CORE_TOKEN=own\n", scratch.read("exec"))
    assert.not_matches("for%-cheetah", scratch.read("shell"))
    assert.not_matches(Rig.TOKEN, scratch.read("shell") .. scratch.read("exec"))
  end)

  it("is refused before it would take the last descriptors", function()
    local rig = scratch.worker(
      [[worker:progressive("job", function(ctx)
      local _, problem = ctx:map({ 1, 2, 3, 4, 5, 6, 7, 8, 9 }, function()
        local result, refusal = ctx:exec({ "sleep", "60" })
        for _ = 1, 8 do assert(io.tmpfile()) end
        return result, refusal
      end)
      print(problem)
    end)]],
      nil,
      nil,
      'ulimit -n 64 && exec "$@"'
    )
    rig:reaches("job", "idle", 1)
    assert.same({ "cannot run sleep: Too many open files" }, rig:messages(1))
  end)

  it("floods in bounded memory #unsanitized", function()
    local rig = scratch.worker(
      [[worker:progressive("job", function(ctx)
      assert(ctx:exec({ "sh", "-c", "yes | head -c 50000000; head -c 200000000 /dev/zero" }))
      ctx:timeout("200ms", ctx.exec, ctx, { "yes" }, { stdout = function() ctx:sleep("1h") end })
    end)]],
      nil,
      { log_queue_bytes = "65536" },
      'exec "$@" >/dev/null'
    )
    wait.till("the flood's end", function()
      return rig:answer().of.job.state == "idle"
    end, 60)
    assert.is_true(procfs.number(rig.child.pid, "VmHWM") < 32 * 1024)
  end)

  it("can be stopped while nobody reads the worker's output", function()
    local rig = scratch.worker(
      command([[{ "sh", "-c", "echo $$ >pid; exec yes" }]], '{ grace = "50ms" }'),
      nil,
      nil,
      'mkfifo full && exec "$@" 1<>full'
    )
    local pid = scratch.line("pid")
    rig:till("its first lines", function()
      return rig:messages(1)[1]
    end)
    rig:answer({ "job", "stopping", 2 })
    rig:reaches("job", "idle", 2)
    assert.is_false(support.is_alive(pid))
  end)
end)
