local support = require("spec.children.support")
local synapsys = require("synapsys")
local testing = require("synapsys.testing")

describe("children under synapsys.testing", function()
  local scratch = support.scratch(before_each, after_each)

  it("runs no program unless it is told to", function()
    local job = testing.run(synapsys.command({ "touch", scratch.folder .. "/made" }))
    assert.matches("pass the option exec", job.error)
    assert.is_nil(scratch.read("made"))
  end)

  it("answers programs from the spec, and routes their output as real ones'", function()
    local calls, results, lines = {}, {}, {}
    local job = testing.run(function(ctx)
      local file = { file = scratch.folder .. "/out" }
      results[1] = ctx:exec({ "dump", 7 }, { stdout = "return", stdin = "in", env = { A = "b" } })
      ctx:exec({ "dump" }, { stdout = file, stderr = file })
      ctx:exec({ "dump" }, {
        stderr = "return",
        stdout = function(line)
          lines[#lines + 1] = line
        end,
      })
    end, {
      exec = function(argv, options)
        calls[#calls + 1] = { argv, options }
        return { stdout = "one\ntwo\n", stderr = "careful\n" }
      end,
    })
    assert.same({ { "dump", "7" }, { stdin = "in", env = { A = "b" } } }, calls[1])
    assert.same({ { status = 0, stdout = "one\ntwo\n" } }, results)
    assert.same({ { "careful" }, { "one", "two" } }, { job.error_lines, lines })
    assert.equal("one\ntwo\ncareful\n", scratch.read("out"))
  end)

  it("lets a program fail, die or be missing", function()
    for expected, answer in pairs({
      ["dump exited with status 2"] = { { status = 2 } },
      ["dump was ended by signal 9"] = { { signal = 9 } },
      ["cannot run dump: not installed"] = { nil, "not installed" },
    }) do
      local function exec()
        return answer[1], answer[2]
      end
      assert.equal(expected, testing.run(synapsys.command({ "dump" }), { exec = exec }).error)
    end
  end)

  it("lets a program take fake time, and be stopped meanwhile", function()
    local function exec()
      return { takes = "1h", stdout = "done" }
    end
    local job = testing.run(synapsys.command({ "dump" }), { exec = exec })
    assert.same({ "idle", 3600, { "done" } }, { job.state, math.floor(job.time), job.lines })
    job = testing.run(synapsys.command({ "dump" }), { exec = exec, stop_after = "1m" })
    assert.same({ "idle", 60, {} }, { job.state, job.time, job.lines })
  end)

  it("answers os.execute too, which is otherwise real", function()
    local command, seen = "touch " .. scratch.folder .. "/made", nil
    local function body()
      os.execute(command)
    end
    testing.run(body, {
      exec = function(argv)
        seen = argv
      end,
    })
    assert.same({ { "sh", "-c", command } }, { seen, scratch.read("made") })
    testing.run(body)
    assert.equal("", scratch.read("made"))
  end)

  it("calls an isolated module on fake time, and still copies what crosses", function()
    finally(function()
      package.loaded.nightly = nil
    end)
    scratch.write(
      "nightly.lua",
      [[return function(ctx, order)
        ctx:defer(function() print("cleaned up") end)
        order.id = order.id + 1
        ctx:sleep("8h")
        local reply = ctx:request("https://shop.example").body
        return { id = order.id, reply = reply, bad = order.bad and print }
      end]]
    )
    local options = {
      request = function()
        return { body = "ok" }
      end,
    }
    local body = synapsys.isolated("nightly", { id = 1 })
    local job = testing.run(function(ctx)
      body(ctx)
      print("returned")
      return body(ctx)
    end, options)
    assert.same({ id = 2, reply = "ok" }, job.result)
    assert.same({ "cleaned up", "returned", "cleaned up" }, job.lines)
    job = testing.run(synapsys.isolated("nightly", { id = 1, bad = true }), options)
    assert.matches("a function (at bad) cannot cross", job.error, 1, true)
  end)

  it("runs a script for real, and stops it on time", function()
    local script = synapsys.script(scratch.write("job.lua", "require('socket').sleep(...)"), 60)
    local job = testing.run(script, { stop_after = "50ms" })
    assert.same({ "idle", {} }, { job.state, job.lines })
  end)
end)
