local synapsys = require("synapsys")
local testing = require("synapsys.testing")

describe("a body", function()
  local events

  local function note(text)
    return function()
      events[#events + 1] = text
    end
  end

  before_each(function()
    events = {}
  end)

  it("gets its name and run id, and can find its context from afar", function()
    testing.run(function(ctx)
      local found = coroutine.wrap(synapsys.current)()
      events = { ctx.name, ctx.run_id, found == ctx, ctx:stopping() }
    end, { name = "sweep", run_id = "9223372036854775807" })
    assert.same({ "sweep", "9223372036854775807", true, false }, events)
    assert.is_nil(synapsys.current())
  end)

  describe("is cancelled", function()
    for name, point in pairs({
      sleep = function(ctx)
        ctx:sleep("1h")
      end,
      checkpoint = function(ctx)
        ctx:checkpoint()
      end,
      ["coroutine.yield"] = function()
        coroutine.yield()
      end,
      ["a checkpoint in its own coroutine"] = function(ctx)
        coroutine.wrap(ctx.checkpoint)(ctx)
        ctx:shield(coroutine.yield)
      end,
    }) do
      it("at " .. name .. ", and its cleanup runs last first and can wait", function()
        local job = testing.run(function(ctx)
          ctx:defer(note("first"))
          ctx:defer(function()
            ctx:sleep(5)
            note("second " .. ctx:stopping())()
          end)
          while true do
            point(ctx)
          end
        end, { stop_after = 1 })
        assert.same({ "idle", 6, {} }, { job.state, job.time, job.lines })
        assert.same({ "second stop", "first" }, events)
      end)
    end

    it("by wait returning false", function()
      local job = testing.run(function(ctx)
        while ctx:wait(10) do
          note("tick")()
        end
        return ctx:stopping()
      end, { shutdown_after = 25 })
      assert.same({ { "tick", "tick" }, "shutdown", 25 }, { events, job.result, job.time })
    end)

    it("only after a shield has ended", function()
      local job = testing.run(function(ctx)
        events = {
          ctx:shield(function(a, b)
            ctx:sleep(10)
            ctx:checkpoint()
            coroutine.yield()
            return b, a, ctx:wait(1)
          end, 1, 2),
        }
        ctx:checkpoint()
        error("not reached")
      end, { stop_after = 1 })
      assert.same({ "idle", { 2, 1, true } }, { job.state, events })
    end)

    it("with an error that pcall users can recognise", function()
      local job = testing.run(function(ctx)
        local _, err = pcall(ctx.sleep, ctx, 10)
        events = { synapsys.is_cancelled(err), synapsys.is_cancelled("x"), "got " .. err }
        error(err)
      end, { stop_after = 1 })
      assert.same({ true, false, "got [Synapsys] the run was cancelled by a stop" }, events)
      assert.equal("idle", job.state)
    end)
  end)

  describe("fails", function()
    it("by raising, with a traceback that ends at the body", function()
      local job = testing.run(function(ctx)
        ctx:defer(note("cleaned"))
        ctx:shield(function()
          error("kaboom")
        end)
      end)
      assert.same({ "failed", { "cleaned" } }, { job.state, events })
      assert.matches("^'job' failed: .*context_spec.lua:%d+: kaboom$", job.lines[1])
      assert.matches("'error'", job.lines[3])
      assert.matches("context_spec.lua", job.lines[#job.lines])
      assert.same(job.lines, job.error_lines)
    end)

    it("by returning nil or false with an error", function()
      local job = testing.run(function()
        return nil, "disk full"
      end)
      assert.same({ "failed", { "'job' failed: disk full" } }, { job.state, job.lines })
      assert.equal(
        "failed",
        testing.run(function()
          return false, "no"
        end).state
      )
      assert.equal(
        "idle",
        testing.run(function()
          return false
        end).state
      )
    end)

    it("by raising after a stop, though not by returning an error then", function()
      local raises = testing.run(function(ctx)
        ctx:wait(9)
        error("late")
      end, { stop_after = 1 })
      local returns = testing.run(function(ctx)
        ctx:wait(9)
        return nil, "closed"
      end, { stop_after = 1 })
      assert.same({ "failed", "idle" }, { raises.state, returns.state })
      assert.same({ "'job' returned after the stop: closed" }, returns.lines)
    end)

    it("by raising another run's cancellation", function()
      local foreign = testing.run(function(ctx)
        return select(2, pcall(ctx.sleep, ctx, 9))
      end, { stop_after = 1 }).result
      assert.equal(
        "failed",
        testing.run(function()
          error(foreign)
        end).state
      )
    end)

    it("when cleanup raises, and the rest of the cleanup still runs", function()
      local job = testing.run(function(ctx)
        ctx:defer(note("cleaned"))
        ctx:defer(function()
          error("cannot close", 0)
        end)
      end)
      assert.same({ "failed", "cannot close", { "cleaned" } }, { job.state, job.error, events })
    end)
  end)

  describe("with on_stop", function()
    it("has it run beside an endless body, to end a wait that knows nothing of ctx", function()
      local closed = false
      local job = testing.start(function(ctx)
        ctx:shield(function()
          repeat
            coroutine.yield()
          until closed
        end)
        note("body ended")()
      end, {
        type = "endless",
        on_stop = function(ctx)
          closed = true
          ctx:sleep(5)
          ctx:defer(note("deferred by the hook"))
        end,
      })
      assert.equal("stopping", job:stop():advance(1).state)
      assert.same({ "body ended" }, events)
      assert.equal("idle", job:stop():shutdown():advance(5).state)
      assert.same({ "body ended", "deferred by the hook" }, events)
    end)

    it("has it run after a progressive body, once, and its failure fails nothing", function()
      local job = testing.run(function(ctx)
        ctx:shield(ctx.sleep, ctx, 5)
        note("body")()
      end, {
        stop_after = 1,
        shutdown_after = 2,
        on_stop = function()
          note("hook")()
          error("oops", 0)
        end,
      })
      assert.same({ "idle", { "body", "hook" } }, { job.state, events })
      assert.equal("'job' on_stop failed: oops", job.lines[1])
    end)

    it("does not have it run when nobody asked for a stop", function()
      testing.run(error, { type = "endless", on_stop = note("hook") })
      testing.run(type, { on_stop = note("hook") })
      assert.same({}, events)
    end)
  end)

  it("writes whole lines with ctx:log, marking warnings and errors", function()
    local job = testing.run(function(ctx)
      ctx:log("INFO", "rows", 3, nil)
      ctx:log("warn", "two\nlines")
    end)
    assert.same(
      { { "rows 3 nil", "two", "lines" }, { "two", "lines" } },
      { job.lines, job.error_lines }
    )
  end)

  it("gets a clear error for each misuse of its context", function()
    local leaked = testing.run(synapsys.current).result
    for expected, misuse in pairs({
      ['must be written with a unit: "30s" for seconds.*got "30"'] = function(ctx)
        ctx:sleep("30")
      end,
      ["zero or more seconds"] = function(ctx)
        ctx:wait(-1)
      end,
      ["with a colon"] = function(ctx)
        ctx.sleep(1)
      end,
      ["must be a function"] = function(ctx)
        ctx:defer()
      end,
      ["one of debug, info"] = function(ctx)
        ctx:log("hello")
      end,
      ["outside the run"] = function()
        leaked:sleep(1)
      end,
      ["had ended"] = function()
        leaked:defer(print)
      end,
      ["nested coroutine"] = function(ctx)
        coroutine.wrap(ctx.sleep)(ctx, 1)
      end,
      ["one of r, w"] = function(ctx)
        ctx:poll(0, "x")
      end,
      ["takes a descriptor"] = function(ctx)
        ctx:poll({}, "r")
      end,
    }) do
      assert.matches("%[Synapsys%] .*" .. expected, testing.run(misuse).error)
    end
  end)

  if _VERSION == "Lua 5.4" then
    it("has its <close> variables closed on either kind of cancellation point", function()
      for _, point in ipairs({ "ctx:sleep(9)", "coroutine.yield()" }) do
        local source = "local on_close = ... return function(ctx) "
          .. "local _ <close> = setmetatable({}, { __close = on_close }) while true do %s end end"
        local body = load(source:format(point))
        assert.equal("idle", testing.run(body(note(point)), { stop_after = 1 }).state)
        local job = testing.run(
          body(function()
            error("stuck", 0)
          end),
          { stop_after = 1 }
        )
        assert.same({ "failed", "stuck" }, { job.state, job.error })
      end
      assert.same({ "ctx:sleep(9)", "coroutine.yield()" }, events)
    end)
  end
end)
