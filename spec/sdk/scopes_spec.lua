local synapsys = require("synapsys")
local testing = require("synapsys.testing")

describe("scopes", function()
  local events

  local function note(text)
    events[#events + 1] = text
  end

  -- A function that waits, and notes its cleanup.
  local function sleeper(ctx, name, seconds)
    return function()
      ctx:defer(function()
        note(name)
      end)
      ctx:sleep(seconds or math.huge)
      return name
    end
  end

  local function failer(ctx, message, seconds)
    return function()
      ctx:shield(ctx.sleep, ctx, seconds)
      error(message, 0)
    end
  end

  local function log_of(job)
    return table.concat(job.lines, "\n")
  end

  before_each(function()
    events = {}
  end)

  describe("a task", function()
    it("lets go of its coroutine when it ends, though it is still held", function()
      local tasks, threads, left = {}, setmetatable({}, { __mode = "k" }), 0
      testing.run(function(ctx)
        for index = 1, 200 do
          tasks[index] = ctx:spawn(function()
            threads[coroutine.running()] = true
            ctx:sleep(1)
          end)
        end
        ctx:sleep(2)
        collectgarbage()
        collectgarbage()
        for _ in pairs(threads) do
          left = left + 1
        end
      end)
      assert.equal(200, #tasks)
      assert.is_true(left > 0 and left <= 32, left .. " are left, where only the spares should be")
    end)

    it("runs beside its spawner, and gives all its results to each waiter", function()
      local job = testing.run(function(ctx)
        local task = ctx:spawn(function(...)
          note("task")
          ctx:sleep(2)
          return ...
        end, 1, nil, 3, nil)
        note("spawner")
        local other = ctx:spawn(task.wait, task)
        ctx:sleep(1)
        return { select("#", task:wait()), select(3, other:wait()) }
      end)
      assert.same({ { "spawner", "task" }, { 4, 3 }, 2 }, { events, job.result, job.time })
    end)

    it("is waited for by its scope, before that scope's cleanup", function()
      local job = testing.run(function(ctx)
        ctx:defer(function()
          note("body")
        end)
        ctx:spawn(function()
          ctx:spawn(sleeper(ctx, "grandchild", 3))
          return sleeper(ctx, "child", 1)()
        end)
      end)
      assert.same({ { "grandchild", "child", "body" }, 3 }, { events, job.time })
    end)

    it("wakes those still waiting for it, when others have given up and come back", function()
      local job = testing.run(function(ctx)
        local task = ctx:spawn(sleeper(ctx, "ended", 10))
        return ctx:map({ 3, 20, 0.7, 4, 20 }, function(patience)
          repeat
          until ctx:timeout(patience, task.wait, task)
          return patience
        end)
      end)
      assert.same({ { 3, 20, 0.7, 4, 20 }, 10 }, { job.result, job.time })
    end)

    it("costs no more to spawn in a shield, or to stop waiting for, beside many others", function()
      local function steps(count)
        local counted = 0
        local function tally()
          counted = counted + 1
        end
        local function counting(fn, ...)
          debug.sethook(tally, "", 10)
          pcall(fn, ...)
          debug.sethook()
        end
        testing.run(function(ctx)
          local task = ctx:spawn(sleeper(ctx, nil))
          for _ = 1, count do
            counting(ctx.shield, ctx, ctx.spawn, ctx, counting, task.wait, task)
          end
          ctx:sleep(1)
          return nil, "enough"
        end)
        return counted
      end
      assert.is_true(steps(800) < 12 * steps(100))
    end)

    it("can be cancelled, which fails nothing", function()
      local job = testing.run(function(ctx)
        local task = ctx:spawn(sleeper(ctx, "task"))
        ctx:sleep(1)
        task:cancel()
        task:cancel()
        return { task:wait() }
      end)
      assert.same({ "idle", { nil, "cancelled" }, { "task" } }, { job.state, job.result, events })
    end)

    it("that raises cancels its scope, and shows where it was spawned", function()
      local line
      local job = testing.run(function(ctx)
        ctx:spawn(sleeper(ctx, "sibling"))
        ctx:spawn(failer(ctx, "kaboom", 1))
        line = debug.getinfo(1, "l").currentline - 1
        sleeper(ctx, "body")()
      end)
      assert.same({ "kaboom", { "sibling", "body" }, 1 }, { job.error, events, job.time })
      assert.matches("in a task spawned at [^\n]*scopes_spec.lua:" .. line .. "$", log_of(job))
    end)

    it("has its error raised from its own scope, and the later ones logged", function()
      local job = testing.run(function(ctx)
        return {
          pcall(ctx.timeout, ctx, 60, function()
            ctx:spawn(failer(ctx, "first", 1))
            ctx:spawn(failer(ctx, "second", 2))
          end),
        }
      end)
      assert.same({ "idle", { false, "first" } }, { job.state, job.result })
      assert.equal("'job' also failed: second", job.lines[1])
    end)

    it("that returns an error fails its scope only if nobody has waited for it", function()
      for waits, state in pairs({ [true] = "idle", [false] = "failed" }) do
        local job = testing.run(function(ctx)
          local task = ctx:spawn(function()
            return nil, "no room"
          end)
          ctx:sleep(1)
          return waits and select(2, task:wait())
        end)
        assert.same({ state, "no room" }, { job.state, job.result or job.error })
      end
    end)

    it("has such errors logged in time if its scope never ends", function()
      local job = testing
        .start(function(ctx)
          for _ = 1, 1000 do
            ctx:spawn(function()
              return nil, "no room"
            end)
          end
          ctx:sleep(math.huge)
        end)
        :advance(1)
      assert.equal(1000, select(2, log_of(job):gsub("returned an error: no room", "")))
    end)

    it("is cancelled when its scope returns an error", function()
      local job = testing.run(function(ctx)
        ctx:spawn(sleeper(ctx, "task"))
        return nil, "gave up"
      end)
      assert.same({ "gave up", { "task" } }, { job.error, events })
    end)

    it("spawned in a shield or in cleanup is safe for as long as that lasts", function()
      local job = testing.run(function(ctx)
        ctx:defer(function()
          note(ctx:spawn(sleeper(ctx, "in cleanup", 1)):wait() .. " ended")
        end)
        ctx:shield(function()
          ctx:spawn(sleeper(ctx, "outlasts the shield"))
          note(ctx:spawn(sleeper(ctx, "shielded", 5)):wait() .. " ended")
        end)
      end, { stop_after = 1 })
      assert.same(
        { "shielded", "shielded ended", "outlasts the shield", "in cleanup", "in cleanup ended" },
        events
      )
      assert.same({ "idle", 6 }, { job.state, job.time })
    end)

    it("writes to the run's log, and finds its context", function()
      local job = testing.run(function(ctx)
        ctx:spawn(function()
          coroutine.wrap(function()
            synapsys.current():log("debug", "from a task")
          end)()
        end)
      end)
      assert.same({ "from a task" }, job.lines)
    end)

    it("that yields values fails, and one that only yields can be cancelled", function()
      local job = testing.run(function(ctx)
        ctx:spawn(function()
          while true do
            coroutine.yield()
          end
        end)
        ctx:spawn(ctx.timeout, ctx, 9, coroutine.yield, "read")
      end)
      assert.matches("yielded values", job.error)
    end)
  end)

  describe("a timeout", function()
    for name, point in pairs({
      sleep = function(ctx)
        ctx:sleep(60)
      end,
      checkpoint = function(ctx)
        ctx:checkpoint()
      end,
      ["a bare yield"] = function()
        coroutine.yield()
      end,
      ["a wait for a task"] = function(ctx)
        ctx:spawn(sleeper(ctx, nil)):wait()
      end,
    }) do
      it("ends its function at " .. name .. ", and the code around it goes on", function()
        local job = testing.run(function(ctx)
          return {
            ctx:timeout(2, function()
              ctx:defer(function()
                note("cleaned")
              end)
              while true do
                point(ctx)
              end
            end),
          }
        end)
        assert.same({ { nil, "timeout" }, { "cleaned" } }, { job.result, events })
        assert.near(2, job.time, 0.003)
      end)

      it("of a process ends the body at " .. name .. ", and fails the run", function()
        local job = testing.run(function(ctx)
          while true do
            point(ctx)
          end
        end, { timeout = "2s" })
        assert.same({ "'job' failed: it timed out after 2 s" }, job.lines)
        assert.equal("failed", job.state)
      end)
    end

    it("counts even if the function saw it and returned, or caught it", function()
      testing.run(function(ctx)
        note(select(2, ctx:timeout(1, ctx.wait, ctx, 9)))
        note(select(2, ctx:timeout(1, pcall, ctx.sleep, ctx, 9)))
        ctx:timeout(1, function()
          repeat
            ctx:shield(ctx.sleep, ctx, 0.4)
          until ctx:stopping()
          note(ctx:stopping())
        end)
        note(ctx:stopping())
      end)
      assert.same({ "timeout", "timeout", "timeout", false }, events)
    end)

    it("keeps the results of work that ended whole, however late", function()
      local job = testing.run(function(ctx)
        return ctx:timeout(1, ctx.shield, ctx, sleeper(ctx, "paid", 5))
      end, { timeout = 2 })
      assert.same({ "idle", "paid" }, { job.state, job.result })
    end)

    it("lets an outer timeout and a stop pass through", function()
      local job = testing.run(function(ctx)
        note(select(
          2,
          ctx:timeout(1, function()
            ctx:timeout(9, sleeper(ctx, "inner"))
            note("not reached")
          end)
        ))
        ctx:timeout(9, ctx.spawn, ctx, sleeper(ctx, "task"))
        note("not reached")
      end, { stop_after = 2 })
      assert.same({ "idle", { "inner", "timeout", "task" } }, { job.state, events })
    end)

    it("works inside cleanup after a stop", function()
      local job = testing.run(function(ctx)
        ctx:defer(function()
          note(select(2, ctx:timeout(3, ctx.sleep, ctx, math.huge)))
        end)
        ctx:sleep(9)
      end, { stop_after = 1 })
      assert.same({ { "timeout" }, 4 }, { events, job.time })
    end)

    it("of a process runs on_stop, to end a wait that knows nothing of ctx", function()
      local closed = false
      local job = testing.run(function(ctx)
        repeat
          ctx:shield(ctx.sleep, ctx, 2)
        until closed
      end, {
        type = "endless",
        timeout = 5,
        on_stop = function()
          closed = true
        end,
      })
      assert.same({ "it timed out after 5 s", 6 }, { job.error, job.time })
    end)

    it("of a process shows in the cleanup and in on_stop", function()
      local function look(ctx)
        note(ctx:stopping())
      end
      testing.run(function(ctx)
        ctx:defer(function()
          look(ctx)
        end)
        ctx:sleep(9)
      end, { timeout = 1, on_stop = look })
      assert.same({ "timeout", "timeout" }, events)
    end)

    it("gives an error its own stack, however many equal ones were caught before", function()
      local function log_after(count)
        return log_of(testing.run(function(ctx)
          for _ = 1, count do
            pcall(ctx.timeout, ctx, 1, failer(ctx, "closed", 0))
          end
          ctx:timeout(1, error, "closed", 0)
        end))
      end
      assert.equal(log_after(0), log_after(3))
    end)

    it("keeps the whole stack of an error that passes through it", function()
      local function inner()
        error("kaboom")
      end
      local function outer(ctx)
        ctx:timeout(1, inner)
      end
      local log = log_of(testing.run(outer))
      local lines = { debug.getinfo(inner).linedefined + 1, debug.getinfo(outer).linedefined + 1 }
      assert.matches(("traceback:.*_spec.lua:%d:.*_spec.lua:%d:"):format(lines[1], lines[2]), log)
    end)

    it("nested without end fails the run, and each cleanup still runs once", function()
      local opened, cleaned = 0, 0
      local function dive(ctx)
        ctx:defer(function()
          cleaned = cleaned + 1
        end)
        opened = opened + 1
        ctx:timeout(9, dive, ctx)
      end
      local job = testing.run(dive)
      assert.same({ "failed", opened }, { job.state, cleaned })
      assert.same({ 51, "nested more than 50 deep" }, { opened, job.error:match("nested.*") })
    end)
  end)

  describe("retry", function()
    it("doubles its delay up to the most, with jitter, and logs why", function()
      local times = {}
      local job
      job = testing.start(function(ctx)
        ctx:sleep(1)
        return ctx:retry({ attempts = 6, delay = 2, max_delay = 10 }, function(word)
          times[#times + 1] = job.time
          assert(#times ~= 1, "down")
          return #times == 6 and word, #times < 6 and "busy" or nil
        end, "done")
      end)
      assert.equal("done", job:finish().result)
      for index, most in ipairs({ 2, 4, 8, 10, 10 }) do
        assert.near(most * 0.75, times[index + 1] - times[index], most * 0.25 + 1e-9)
      end
      assert.matches(
        "^'job' will try again in .* s, as attempt 1 of 6 failed: .*down",
        job.lines[1]
      )
      assert.matches("attempt 5 of 6 failed: busy$", job.lines[5])
    end)

    it("passes on the last failure as it came, after each attempt's cleanup", function()
      local job = testing.run(function(ctx)
        note(select(
          2,
          ctx:retry(nil, function()
            sleeper(ctx, "closed", 1)()
            return false, "busy"
          end)
        ))
        ctx:retry({ attempts = 2 }, error, { code = 7 })
      end)
      assert.same({ { "closed", "closed", "closed", "busy" }, '{"code":7}' }, { events, job.error })
    end)

    it("never tries again after a cancellation", function()
      local job = testing.run(function(ctx)
        ctx:retry({ attempts = math.huge }, sleeper(ctx, "attempt"))
      end, { stop_after = 1 })
      assert.same({ "idle", { "attempt" }, {} }, { job.state, events, job.lines })
    end)
  end)

  describe("map", function()
    it("keeps the order and the limit, and cleans up after each item", function()
      local busy, most = 0, 0
      local job = testing.run(function(ctx)
        assert.same({}, ctx:map({}, error))
        return ctx:map({ 5, 4, 3, 2, 1 }, function(seconds, index)
          busy = busy + 1
          most = math.max(most, busy)
          ctx:defer(function()
            busy = busy - 1
          end)
          ctx:sleep(seconds)
          return index .. ":" .. seconds, nil, "ignored"
        end, { limit = 2 })
      end)
      assert.same({ { "1:5", "2:4", "3:3", "4:2", "5:1" }, 2, 8 }, { job.result, most, job.time })
    end)

    it("passes on the first error, cancels the rest and logs any others", function()
      local job = testing.run(function(ctx)
        return ctx:map({ 1, 2, false, 4 }, function(item)
          if not item then
            return sleeper(ctx, "cancelled")()
          end
          ctx:shield(ctx.sleep, ctx, item)
          return nil, "bad " .. item
        end, { limit = 3 })
      end)
      assert.same({ "'job' also failed on item 2: bad 2", "'job' failed: bad 1" }, job.lines)
      assert.same({ "cancelled" }, events)
      job = testing.run(function(ctx)
        ctx:map({ "kaboom" }, error)
      end)
      assert.matches("kaboom.*spawned at [^\n]*scopes_spec", log_of(job))
    end)

    it("never returns part of its results as if they were all", function()
      local job = testing.run(function(ctx)
        return ctx:map({ 1, 9 }, function(seconds)
          return ctx:wait(seconds)
        end)
      end, { stop_after = 2 })
      assert.same({ "idle" }, { job.state, job.result })
    end)

    it("holds only `limit` coroutines, however many items there are", function()
      local items, threads, count = {}, {}, 0
      for index = 1, 20000 do
        items[index] = index
      end
      local job = testing.run(function(ctx)
        return #ctx:map(items, function(item)
          count = count + (threads[coroutine.running()] and 0 or 1)
          threads[coroutine.running()] = true
          return item
        end, { limit = 3 })
      end)
      assert.equal(20000, job.result)
      assert.is_true(count <= 3, count)
    end)
  end)

  for _, kind in ipairs({ "timeout", "retry", "spawn", "map" }) do
    it("log an error that was returned before the cleanup raised: " .. kind, function()
      local job = testing.run(function(ctx)
        local function step()
          ctx:defer(failer(ctx, "cannot unlock", 0))
          return nil, "no milk"
        end
        local first = { timeout = 1, retry = { attempts = 1 }, spawn = step, map = { 1 } }
        ctx[kind](ctx, first[kind], step)
      end)
      assert.equal("cannot unlock", job.error)
      assert.equal(1, select(2, log_of(job):gsub("also failed: no milk", "")))
    end)
  end

  it("give a clear error for each misuse", function()
    local stale_ctx, stale_task
    testing.run(function(ctx)
      stale_ctx, stale_task = ctx, ctx:spawn(type, 1)
    end)
    for expected, misuse in pairs({
      ["task:wait was called outside the run of 'job' that spawned"] = function()
        stale_task:wait()
      end,
      ["ctx:spawn was called outside the run of 'job', which has ended"] = function()
        stale_ctx:spawn(print)
      end,
      ["would wait for ever"] = function(ctx)
        local task
        task = ctx:spawn(function()
          ctx:spawn(task.wait, task)
        end)
      end,
      ["write task:cancel%(%), with a colon"] = function(ctx)
        ctx:spawn(type, 1).cancel()
      end,
      ["tasks cannot be nested more than 1000 deep"] = function(ctx)
        local function again()
          ctx:spawn(again)
        end
        again()
      end,
      ["takes a list; got a string"] = function(ctx)
        ctx:map("abc", print)
      end,
      ["has the key 'name'"] = function(ctx)
        ctx:map({ 1, name = 2 }, print)
      end,
      ["has holes"] = function(ctx)
        ctx:map({ 1, nil, 3 }, print)
      end,
      ["limit .* must be a whole number from 1 up"] = function(ctx)
        ctx:map({}, print, { limit = 0 })
      end,
      ["after the options, must be a function"] = function(ctx)
        ctx:retry(print)
      end,
      ["ctx:timeout cannot wait here"] = function(ctx)
        coroutine.wrap(ctx.timeout)(ctx, 1, print)
      end,
    }) do
      assert.matches("%[Synapsys%] .*" .. expected, testing.run(misuse).error)
    end
  end)
end)
