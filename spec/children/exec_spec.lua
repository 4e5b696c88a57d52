local support = require("spec.children.support")
local synapsys = require("synapsys")
local system = require("spec.support.system")

local exec = support.exec

local function sh(command, options)
  return exec({ "sh", "-c", command }, options)
end

local function output_of(command, options)
  options = options or {}
  options.stdout = "return"
  return assert(sh(command, options)).stdout
end

describe("ctx:exec", function()
  local scratch = support.scratch(before_each, after_each)

  it("passes words as they are, with no shell", function()
    local words = { "printf", "%s|", "$HOME; ls", "", " a b ", "*", "é\n", 30, 2 ^ 40, 0.5 }
    assert.same(
      { status = 0, stdout = "$HOME; ls|| a b |*|é\n|30|1099511627776|0.5|" },
      exec(words, { stdout = "return" })
    )
  end)

  it("logs both streams, an unfinished line too", function()
    local job = support.run(synapsys.command({ "sh", "-c", "echo one; printf two; echo bad >&2" }))
    table.sort(job.lines)
    assert.same({ "idle", { "bad", "one", "two" } }, { job.state, job.lines })
    assert.same({ "bad" }, job.error_lines)
  end)

  it("names the program and its status or signal", function()
    assert.same(
      { nil, "sh exited with status 7", { status = 7, stderr = "why\n" } },
      { sh("echo why >&2; exit 7", { stderr = "return" }) }
    )
    assert.same({ nil, "sh was ended by signal 9 (SIGKILL)", { signal = 9 } }, { sh("kill -9 $$") })
    assert.equal("false exited with status 1", support.run(synapsys.command({ "false" })).error)
  end)

  it("names the cause when it cannot start", function()
    local plain, orphan = scratch.write("plain", ""), scratch.write("orphan", "#!/no/such/shell\n")
    system.shell("chmod +x " .. orphan)
    for _, case in ipairs({
      { "no-such-program", "no such program on the PATH" },
      { "/no/such/program", "No such file or directory" },
      { plain, "Permission denied" },
      { scratch.folder, "Is a directory" },
      { orphan, "the interpreter that it names is missing" },
      { "true", "cannot enter the folder /none: No such file or directory", { cwd = "/none" } },
      {
        "true",
        "cannot write /none/x: No such file or directory",
        { stdout = { file = "/none/x" } },
      },
    }) do
      assert.same(
        { nil, "cannot run " .. case[1] .. ": " .. case[2] },
        { exec({ case[1] }, case[3]) }
      )
    end
  end)

  it("raises for a mistake, when the body is made", function()
    for _, case in ipairs({
      { "takes a list of the program", "ls -l" },
      { "takes a list of the program", {} },
      { "word 2 must be text without a NUL byte", { "ls", "a\0b" } },
      { "word 2 must be a string or a number, not nil", { "ls", nil, "-l" } },
      { "pass 'cwd' in the options", { "ls", cwd = "/" } },
      { "has no option 'cdw'", { "ls" }, { cdw = "/" } },
      { "must be a path", { "ls" }, { cwd = "" } },
      { "without = or a NUL", { "ls" }, { env = { ["A=B"] = "c" } } },
      { "A is false or text without a NUL", { "ls" }, { env = { A = "\0" } } },
      { '"log", "return"', { "ls" }, { stdout = "out.txt" } },
    }) do
      assert.error_matches(function()
        synapsys.command(case[2], case[3])
      end, case[1], 1, true)
    end
  end)

  it("feeds and returns more than a pipe holds, byte for byte", function()
    local text = (" \0\255\r\n\n"):rep(5e5)
    assert.is_true(output_of("cat", { stdin = text }) == text)
    assert.equal("", output_of("cat", { stdin = "" }))
    assert.equal("", output_of("cat"))
    assert.same({ status = 0 }, exec({ "true" }, { stdin = text }))
  end)

  it("ends a program whose returned output, or one line, passes max_bytes", function()
    assert.equal("12345", output_of("printf 12345", { max_bytes = 5 }))
    local _, problem, result = exec({ "yes" }, { stdout = "return", max_bytes = 5 })
    assert.same(
      { "yes wrote more than max_bytes (5) to stdout", "y\ny\ny" },
      { problem, result.stdout }
    )
    _, problem = exec({ "cat", "/dev/zero" }, { stdout = error, max_bytes = 1e6 })
    assert.equal("cat wrote more than max_bytes (1000000) to one line", problem)
  end)

  it("writes to a file, which both streams can share", function()
    local file = { file = scratch.write("out", ("old"):rep(9)) }
    assert(sh("echo one; echo two >&2; echo three", { stdout = file, stderr = file }))
    assert.equal("one\ntwo\nthree\n", scratch.read("out"))
  end)

  it("gives a function every line, and lets it wait", function()
    local lines, count = {}, 0
    local job = support.run(function(ctx)
      return ctx:exec({ "sh", "-c", "seq 200000 >&2; printf 'a\\r\\n\\nb'" }, {
        stdout = function(line)
          ctx:sleep(0)
          lines[#lines + 1] = line
        end,
        stderr = function(line)
          count = count + 1
          assert(tonumber(line) == count)
        end,
      })
    end)
    assert.same({ "idle", { "a", "", "b" }, 200000 }, { job.state, lines, count })
  end)

  it("ends the program before it passes on that function's error", function()
    local pid
    local job = support.run(synapsys.command({ "sh", "-c", "echo $$; exec sleep 60" }, {
      stdout = function(line)
        pid = line
        error("no thanks")
      end,
    }))
    assert.matches("no thanks", job.error)
    assert.is_false(support.is_alive(pid))
  end)

  it("lays variables over the worker's, and finds the program by them and the folder", function()
    local env = { NEW = "a b", NUMBER = 5, HOME = false }
    assert.equal(
      "a b|5|unset|" .. os.getenv("PATH"),
      output_of('printf %s "$NEW|$NUMBER|${HOME-unset}|$PATH"', { env = env })
    )
    system.shell("chmod +x " .. scratch.write("tool", "#!/bin/sh\npwd\n"))
    for _, case in ipairs({ { "./tool" }, { "tool", { PATH = "/none:" .. scratch.folder } } }) do
      local result = exec({ case[1] }, { cwd = scratch.folder, env = case[2], stdout = "return" })
      assert.equal(scratch.folder .. "\n", result.stdout)
    end
  end)

  it("gives it a group of its own, default signals and none of the host's descriptors", function()
    local held = assert(io.open(scratch.write("held", "")))
    require("socket") -- which ignores SIGPIPE
    local status = output_of("exec cat /proc/self/status /proc/self/stat")
    local listing = output_of("ls /proc/$$/fd")
    held:close()
    assert.matches("\nSigBlk:%s*0+\nSigIgn:%s*0+\n", status)
    local pid, group = status:match("\n(%d+) %(cat%) %a %d+ (%d+)")
    assert.equal(assert(pid), group)
    assert.equal("0\n1\n2\n", listing)
  end)

  it("ends what the program leaves behind, even if it ignores SIGTERM", function()
    local command = "trap '' TERM; sleep 60 >/dev/null 2>&1 & echo $!"
    assert.is_false(support.is_alive(tonumber(output_of(command, { grace = "20ms" }))))
  end)

  it("is ended by a timeout around it, SIGTERM first, while a sibling task runs", function()
    local outcome
    local job = support.run(function(ctx)
      local command = "trap 'echo asked; exit' TERM; echo $$ >pid; while :; do sleep 0.01; done"
      local task = ctx:spawn(function()
        return ctx:exec({ "sh", "-c", command }, { cwd = scratch.folder, stderr = "return" })
      end)
      repeat
        ctx:sleep("5ms")
      until (scratch.read("pid") or "") ~= ""
      task:cancel()
      outcome = { { task:wait() }, { ctx:timeout("20ms", ctx.exec, ctx, { "sleep", "60" }) } }
    end)
    assert.same({ { nil, "cancelled" }, { nil, "timeout" } }, outcome)
    assert.same({ "idle", { "asked" } }, { job.state, job.lines })
    assert.is_false(support.is_alive(scratch.line("pid")))
  end)

  it("runs to its end in a shield or in cleanup, and does not start once stopped", function()
    local job = support.run(function(ctx)
      ctx:defer(function()
        assert(ctx:exec({ "echo", "cleaned" }))
      end)
      assert(ctx:shield(ctx.exec, ctx, { "sh", "-c", "sleep 0.1; echo whole" }))
      ctx:exec({ "echo", "too late" })
    end, { stop_after = "10ms" })
    assert.same({ "idle", { "whole", "cleaned" } }, { job.state, job.lines })
  end)

  it("leaks no descriptor, thread or zombie", function()
    local procfs = require("spec.support.procfs")
    local function census()
      collectgarbage()
      collectgarbage()
      local main = procfs.field("self", "Pid")
      local children = procfs.read("self", "task/" .. main .. "/children")
      return { procfs.descriptors("self"), procfs.number("self", "Threads"), children }
    end
    local function churn(ctx)
      ctx:map({ "true", "false", "cat", "no-such-program", "pwd" }, function(program)
        return ctx:exec({ program }, { stdin = "x", stdout = "return" }) or true
      end)
    end
    support.run(churn)
    local before = census()
    for _ = 1, 10 do
      assert.equal("idle", support.run(churn).state)
    end
    assert.same(before, census())
  end)

  it("ends the program when a line's function is cancelled at a bare yield", function()
    local job = support.run(function(ctx)
      local pid
      local task = ctx:spawn(ctx.exec, ctx, { "sh", "-c", "echo $$; exec sleep 60" }, {
        stdout = function(line)
          pid = line
          while true do
            coroutine.yield()
          end
        end,
      })
      repeat
        ctx:sleep("10ms")
      until pid
      task:cancel()
      task:wait()
      return support.is_alive(pid)
    end)
    assert.is_false(job.result, job.error)
  end)
end)

describe("os.execute in a run", function()
  local scratch = support.scratch(before_each, after_each)

  it("returns what it always did, and is captured", function()
    local commands = { "true", "exit 3", "kill -9 $$", "no-such-program 2>/dev/null" }
    local outside, inside, original = {}, {}, os.execute
    local function run_all(results)
      for index, command in ipairs(commands) do
        results[index] = { os.execute(command) }
      end
      results.shell = { os.execute() }
    end
    run_all(outside)
    local job = support.run(function()
      run_all(inside)
      os.execute("echo $0 >&2")
    end)
    assert.same(outside, inside)
    assert.same({ "sh" }, job.error_lines)
    assert.equal(original, os.execute)
  end)

  it("gives way, and is no cancellation point", function()
    local job = support.run(function(ctx)
      ctx:spawn(ctx.shield, ctx, function()
        ctx:sleep("20ms")
        scratch.write("go", "")
      end)
      os.execute(("until [ -e %s/go ]; do sleep 0.01; done; echo whole"):format(scratch.folder))
      print(ctx:stopping())
    end, { stop_after = "10ms" })
    assert.same({ "whole", "stop" }, job.lines)
  end)

  it("blocks as before where Lua cannot yield", function()
    local job = support.run(function()
      coroutine.wrap(os.execute)("echo nested >" .. scratch.folder .. "/out");
      ("x"):gsub(".", function()
        os.execute("echo callback >>" .. scratch.folder .. "/out")
      end)
    end)
    assert.same({ "idle", "nested\ncallback\n" }, { job.state, scratch.read("out") })
  end)
end)
