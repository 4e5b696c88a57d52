local system = require("spec.support.system")
local testing = require("synapsys.testing")

describe("synapsys.testing", function()
  local function hourly(ctx)
    for hour = 1, 3 do
      ctx:sleep("1h")
      ctx:log("info", "hour", hour)
      ctx:progress({ done = hour, total = 3 })
    end
    return { hours = 3 }
  end

  it("runs a body to its end in fake time", function()
    local job = testing.run(hourly)
    assert.same({ "idle", 10800, { hours = 3 } }, { job.state, job.time, job.result })
    assert.same({ "hour 1", "hour 2", "hour 3" }, job.lines)
    assert.same({ done = 3, total = 3 }, job.progress[3])
    assert.is_nil(job.error)
  end)

  it("lets a spec look and intervene along the way", function()
    local job = testing.start(hourly)
    assert.same({ "running", {} }, { job.state, job.lines })
    assert.same({ "hour 1" }, job:advance("1h").lines)
    assert.same({ "idle", 5400 }, { job:advance("30m"):stop().state, job.time })
    assert.is_nil(job.result)
    assert.equal("idle", testing.run(hourly, { stop_after = 0 }).state)
  end)

  it("keeps each progress as it was when reported, and fails one that could not be sent", function()
    local job = testing.run(function(ctx)
      local progress = { done = 1 }
      ctx:progress(progress)
      progress.done = 0 / 0
      ctx:progress(progress)
    end)
    assert.same({ { done = 1 } }, job.progress)
    assert.matches("ctx:progress cannot send that: NaN", job.error)
  end)

  it("gives the outcome as Cheetah would receive it", function()
    local function returning(...)
      local first, second = ...
      return testing.run(function()
        return first, second
      end).outcome
    end
    local function failure(code, message, details)
      return { kind = "error", payload = { code = code, message = message, details = details } }
    end
    assert.is_nil(testing.start(hourly).outcome)
    assert.same({ kind = "result" }, returning())
    assert.same({ kind = "result", payload = { value = { 1, 2 } } }, returning({ 1, 2 }))
    assert.equal("invalid_result_payload", returning({ mean = 0 / 0 }).payload.code)
    assert.same(failure("failed", "no rows"), returning(nil, "no rows"))
    assert.same(
      failure("failed", "declined", { code = 402, retry = false }),
      returning(nil, { code = 402, message = "declined", retry = false, callback = print })
    )
    assert.same(
      failure("busy", "later", { after = 5, queue = "eu" }),
      returning(nil, { code = "busy", message = "later", details = { after = 5 }, queue = "eu" })
    )
    assert.same(
      failure("timeout", "it timed out after 60 s"),
      testing.run(hourly, { timeout = "1m" }).outcome
    )
    assert.same(
      failure("stopped", "the run was ended by a stop", { reason = "stop" }),
      testing.run(hourly, { stop_after = 1 }).outcome
    )
  end)

  it("keeps every line of a long log", function()
    local job = testing.run(function(ctx)
      for line = 1, 12000 do
        ctx:log("info", line)
      end
    end)
    assert.same({ 12000, "12000" }, { #job.lines, job.lines[12000] })
  end)

  it("answers requests from the spec, and never from the network", function()
    local function fetch(ctx)
      return ctx:request({ url = "https://shop.example/rows", body = "q" })
    end
    local job = testing.run(fetch, {
      request = function(request)
        return { body = request.method .. " " .. request.url }
      end,
    })
    local url = "https://shop.example/rows"
    assert.same({ status = 200, headers = {}, body = "POST " .. url }, job.result)
    assert.matches("no network", testing.run(fetch).error)
  end)

  it("holds a program's stand-in to the limits and the files of a real one", function()
    local path = os.tmpname()
    finally(function()
      os.remove(path)
    end)
    local function answers(exec)
      return testing.run(function(ctx)
        local argv, file = { "sh", "-c", "printf abcdef; exec sleep 60" }, io.open(path, "w")
        file:write("old")
        file:close()
        local _, too_much, result = ctx:exec(argv, { stdout = "return", max_bytes = 4 })
        local _, unwritable = ctx:exec(argv, { stdout = { file = path .. "/below" } })
        ctx:timeout("50ms", ctx.exec, ctx, argv, { stdout = "return", stderr = { file = path } })
        return { too_much, result.stdout, unwritable, io.lines(path)() or "emptied" }
      end, { exec = exec }).result
    end
    local real = answers("real")
    assert.equal("emptied", real[4])
    assert.same(
      real,
      answers(function()
        return { stdout = "abcdef", takes = 60 }
      end)
    )
  end)

  it("lets time pass beside a real program that never stops writing", function()
    local job = testing.start(function(ctx)
      local argv = { "yes", ("y"):rep(1000) }
      return select(2, ctx:timeout("50ms", ctx.exec, ctx, argv, { stdout = function() end }))
    end, { exec = "real" })
    assert.equal("running", job:advance("20ms").state)
    assert.equal("timeout", job:finish().result)
  end)

  it("says so when a run would never end", function()
    for _, pause in ipairs({ 30, math.huge }) do
      assert.error_matches(function()
        testing.run(function(ctx)
          while ctx:wait(pause) do
            ctx:checkpoint()
          end
        end)
      end, "still running .* set stop_after")
    end
  end)

  it("uses no thread, and leaves no global changed between calls", function()
    local function threads()
      return tonumber(system.read("/proc/self/status"):match("Threads:%s*(%d+)"))
    end
    local before, original_print = threads(), print
    local job = testing.start(hourly)
    assert.is_true(threads() <= before)
    assert.same({ "running", original_print }, { job.state, print })
  end)
end)
