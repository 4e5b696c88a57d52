-- The processes of support/lifecycle.lua. Every host runs this one file, so it requires nothing.
local PEER, SILENT = os.getenv("PEER_URL"), os.getenv("SILENT_URL")
local PIPE = 7 -- a descriptor that the host inherits

local function await_flag(ctx, flag)
  while assert(ctx:request(PEER .. "/flags/" .. flag)).status == 404 do
    ctx:sleep("20ms")
  end
end

local function say_at_the_end(ctx, text)
  ctx:defer(function()
    print(text .. " " .. tostring(ctx:stopping()))
  end)
end

return function(worker, synapsys, returns)
  worker:progressive("finish", function()
    print("run " .. synapsys.current().run_id)
  end)

  worker:progressive("raise", function(ctx)
    say_at_the_end(ctx, "cleaned up")
    error("out of tea")
  end)

  worker:progressive("return_failure", function()
    return nil, "out of milk"
  end)

  worker:progressive("write", function(ctx)
    print("one", 2)
    io.write("thr", "ee\n")
    ctx:sleep("200ms") -- the host prints meanwhile
    coroutine.wrap(function()
      print("nested")
    end)()
    ctx:log("warn", "careful")
    io.write("unfinished")
  end)

  local hooked = false
  worker:endless("sleep", function(ctx)
    say_at_the_end(ctx, "first deferred")
    ctx:defer(function()
      ctx:sleep("10ms")
      print("second deferred")
    end)
    print("asleep")
    print("cancelled " .. tostring(synapsys.is_cancelled(select(2, pcall(ctx.sleep, ctx, "1h")))))
  end)

  worker:endless("hooked", function(ctx)
    ctx:shield(function()
      repeat
        ctx:sleep("20ms")
      until hooked
    end)
    print("released")
  end, {
    on_stop = function(ctx)
      ctx:sleep("10ms")
      print("hook")
      hooked = true
    end,
  })

  local lingering = 0
  worker:endless("linger", function(ctx)
    lingering = lingering + 1
    print(lingering .. " at once")
    ctx:defer(function()
      await_flag(ctx, "linger")
      lingering = lingering - 1
    end)
    ctx:sleep("1h")
  end)

  worker:endless("yield", function(ctx)
    say_at_the_end(ctx, "cleaned up")
    coroutine.yield()
    print("resumed")
    while true do
      coroutine.yield()
    end
  end)

  worker:endless("spin", function(ctx)
    say_at_the_end(ctx, "cleaned up")
    while true do
      ctx:checkpoint()
    end
  end)

  worker:progressive("foreign", function(ctx)
    say_at_the_end(ctx, "cleaned up")
    coroutine.yield("to another scheduler")
    print("resumed")
  end)

  worker:progressive("echo", function(ctx)
    print(assert(ctx:request({ url = PEER .. "/echo", headers = { ["X-Mine"] = "yes" } })).body)
  end)

  worker:endless("request", function(ctx)
    say_at_the_end(ctx, "cleaned up")
    print("waiting")
    print(ctx:request({ url = SILENT, timeout = "1h" }))
  end)

  worker:endless("poll", function(ctx)
    say_at_the_end(ctx, "cleaned up")
    print(ctx:poll(PIPE, "r", "10ms"))
    print(ctx:poll(PIPE, "r"))
  end)

  worker:progressive("report", function(ctx)
    ctx:progress({ done = 1 })
    print("flushed " .. tostring(returns:flush("15s")))
    await_flag(ctx, "report")
    return { total = 2 }
  end)

  worker:progressive("scopes", function(ctx)
    local function slowly(value)
      ctx:sleep("5ms")
      return value
    end
    local one, two = ctx:spawn(slowly, 1), ctx:spawn(slowly, 2)
    print("waited " .. one:wait() + two:wait())

    local busy, most = 0, 0
    local doubles = ctx:map({ 1, 2, 3, 4 }, function(item)
      busy = busy + 1
      most = math.max(most, busy)
      ctx:sleep("50ms")
      busy = busy - 1
      return item * 2
    end, { limit = 2 })
    print("mapped " .. table.concat(doubles, ",") .. " with " .. most .. " at once")

    local result, err = ctx:timeout("20ms", function()
      ctx:defer(function()
        print("left the timeout")
      end)
      ctx:spawn(ctx.sleep, ctx, "1h"):wait()
    end)
    print("timed " .. tostring(result) .. " " .. err)

    local attempts = 0
    print("retried " .. ctx:retry({ delay = "5ms" }, function()
      attempts = attempts + 1
      return attempts == 2 and attempts or nil, attempts < 2 and "not yet" or nil
    end))

    print("caught " .. select(
      2,
      pcall(ctx.timeout, ctx, "1h", function()
        ctx:spawn(error, "broken", 0)
        ctx:sleep("1h")
      end)
    ))
  end)

  worker:endless("stop_tasks", function(ctx)
    local begun, ended = 0, 0
    ctx:defer(function()
      print(ended .. " tasks ended")
    end)
    for _ = 1, 50 do
      ctx:spawn(function()
        ctx:defer(function()
          ended = ended + 1
        end)
        begun = begun + 1
        if begun == 50 then
          print("spawned")
        end
        ctx:sleep("1h")
      end)
    end
  end)

  worker:endless("chatter", function(ctx)
    say_at_the_end(ctx, "cleaned up")
    while true do
      ctx:spawn(type, 1):wait()
    end
  end)

  worker:endless("outlive", function(ctx)
    ctx:defer(function()
      ctx:sleep("50ms")
      print("cleaned up " .. ctx:stopping())
    end)
    ctx:sleep("1h")
  end)
end
