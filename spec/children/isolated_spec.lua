local Peer = require("spec.support.peer")
local codec = require("synapsys.child.codec")
local json = require("synapsys.json")
local support = require("spec.children.support")
local synapsys = require("synapsys")

describe("synapsys.isolated", function()
  local scratch = support.scratch(before_each, after_each)

  local function module(source, ...)
    scratch.write("job.lua", "return function(ctx, ...) " .. source .. " end")
    return synapsys.isolated("job", ...)
  end

  local function start(source, options)
    module(source)
    local registration = 'worker:progressive("job", synapsys.isolated("job"), %s)'
    local rig = scratch.worker(registration:format(options or "{}"))
    rig:till("it to be ready", function()
      return rig:messages(1)[1] == "ready"
    end)
    return rig
  end

  it("passes arguments, progress and results exactly", function()
    local value = { text = ("\0\255"):rep(1e5), 0.1, -7, list = json.array(), none = json.null }
    local results
    local job = support.run(function(ctx)
      local body =
        module("ctx:progress({ done = 1, ids = (...).list }) return ...", value, nil, false)
      results = { n = 0 }
      (function(...)
        results = { n = select("#", ...), ... }
      end)(body(ctx))
    end)
    assert.same({ n = 3, value, nil, false }, results, job.error)
    assert.equal("[]", json.encode(results[1].list))
    assert.equal("[]", json.encode(job.progress[1].ids))
  end)

  it("passes on an error with its own stack, and a returned one", function()
    local job = support.run(module("\nlocal function deep() error('kaboom') end\ndeep()"))
    assert.matches("job.lua:2: kaboom$", job.error)
    assert.matches("kaboom.*deep.*job.lua:3", table.concat(job.lines))
    assert.equal("no milk", support.run(module("return nil, 'no milk'")).error)
    support.run(function(ctx)
      job = { pcall(module("ctx:checkpoint() error({ code = 7 })"), ctx) }
    end)
    assert.same({ false, { code = 7 } }, job)
    local object = "error(setmetatable({}, { __tostring = function() return 'classy' end }))"
    assert.equal("classy", support.run(module(object)).error)
  end)

  for what, source in pairs({
    ["a task is cancelled"] = "ctx:spawn(ctx.sleep, ctx, '1h') return nil, 'no milk'",
    ["its cleanup raises"] = "ctx:defer(error) return nil, 'no milk'",
    ["its cleanup dies"] = "ctx:defer(die) return nil, 'no milk'",
    ["its cleanup dies, after a raise"] = "ctx:defer(die) error('no milk', 0)",
    ["its cleanup dies, after a task's"] = "ctx:defer(die) ctx:spawn(error, 'no milk', 0):wait()",
  }) do
    it("keeps its error when " .. what, function()
      local body = module("local function die() os.execute('kill -9 $PPID') end " .. source)
      assert.equal("no milk", support.run(body).error)
    end)
  end

  it("tells a task at once of a socket that the body closes", function()
    local job = support.run(module([[
      local server = ctx:socket(assert(require("socket").bind("127.0.0.1", 0)))
      local task = ctx:spawn(server.accept, server)
      ctx:sleep("100ms")
      server:close()
      return select(2, ctx:timeout("4s", task.wait, task))
    ]]))
    assert.equal("closed", job.result, job.error)
  end)

  it("says what cannot cross, and where it is", function()
    assert.error_matches(function()
      module("", 1, { hooks = { print } })
    end, "argument 2 of 'job': a function (at hooks[1]) cannot cross", 1, true)
    assert.matches(
      "result 1 .*a userdata %(at file%)",
      support.run(module("return { file = io.stdout }")).error
    )
  end)

  it("names a missing module, one that is no function, and an exit", function()
    assert.matches("module 'nowhere' not found", support.run(synapsys.isolated("nowhere")).error)
    assert.matches(
      "'string' must return a function",
      support.run(synapsys.isolated("string")).error
    )
    assert.equal("job exited with status 3", support.run(module("os.exit(3)")).error)
    assert.equal("idle", support.run(module("os.exit(0)")).state)
  end)

  it("finds the SDK on a relative path after it has changed folder", function()
    package.path = scratch.folder .. "/?.lua;lua/?.lua;lua/?/init.lua"
    local job = support.run(module("require('lfs').chdir('/') ctx:log('info', 'moved')"))
    assert.same({ "moved" }, job.lines)
  end)

  it("keeps ctx:log in order with print, and tells the application", function()
    local rig = start([[print("ready")
      for count = 1, 50 do io.write(count, "\n") ctx:log("info", "logged", count) end
      ctx:log("warn", "careful")]])
    rig:reaches("job", "idle", 1)
    local expected = { "ready" }
    for count = 1, 50 do
      expected[2 * count], expected[2 * count + 1] = tostring(count), "logged " .. count
    end
    expected[#expected + 1] = "careful"
    assert.same(expected, rig:messages(1))
    assert.matches("[job] logged 50\n[job] careful\n", rig.child:stderr(), 1, true)
    assert.not_matches("logged", rig.child:stdout())
  end)

  it("has the whole context", function()
    local peer = Peer.new(function(request)
      request:respond(200, "hello")
    end)
    finally(function()
      peer:close()
    end)
    local body = module(
      [[
      assert(require("synapsys").current() == ctx and not ctx:stopping() and ctx:wait(0))
      ctx:defer(function() print("cleaned up") end)
      ctx:spawn(function() ctx:sleep("10ms") print("waited for") end)
      return {
        name = ctx.name .. ctx.run_id,
        reply = ctx:request(...).body,
        squares = ctx:map({ 1, 2, 3 }, function(n) ctx:sleep(0) return n * n end),
        timeout = select(2, ctx:timeout("1ms", ctx.sleep, ctx, "1h")),
        task = ctx:spawn(function() return "done" end):wait(),
        echo = ctx:exec({ "echo", "hi" }, { stdout = "return" }).stdout,
      }]],
      peer.url
    )
    local job = support.run(function(ctx)
      local server = ctx:spawn(function()
        while ctx:wait("1ms") do
          peer:serve(0)
        end
      end)
      local result = body(ctx)
      server:cancel()
      return result
    end)
    assert.same({
      name = "job1",
      reply = "hello",
      squares = { 1, 4, 9 },
      timeout = "timeout",
      task = "done",
      echo = "hi\n",
    }, job.result, job.error)
    assert.same({ "waited for", "cleaned up" }, job.lines)
  end)

  it("blocks beside others, whom its crash spares", function()
    scratch.write(
      "meet.lua",
      [[return function(_, mine, other)
      io.open(mine, "w"):close()
      while not io.open(other) do end
      if mine == "b" then print("last words") os.execute("kill -9 $PPID") end
    end]]
    )
    local rig = scratch.worker(
      [[
      worker:progressive("a", synapsys.isolated("meet", "a", "b"))
      worker:progressive("b", synapsys.isolated("meet", "b", "a"))]],
      { "a", "b" }
    )
    rig:reaches("a", "idle", 1)
    rig:reaches("b", "failed", 1)
    assert.same(
      { "last words", "'b' failed: meet was ended by signal 9 (SIGKILL)" },
      rig:messages(2)
    )
  end)

  for where, wait in pairs({
    ["a wait"] = "ctx:sleep('1h')",
    ["a checkpoint"] = "while true do ctx:checkpoint() end",
    ["a look at ctx:stopping"] = "repeat until ctx:stopping()",
  }) do
    it("is cancelled as any body is, at " .. where, function()
      local rig = start(
        "ctx:defer(function() print(ctx:stopping()) end) print('ready') " .. wait,
        '{ grace = "1h" }'
      )
      rig:answer({ "job", "stopping", 2 })
      rig:reaches("job", "idle", 2)
      assert.same({ "ready", "stop" }, rig:messages(1))
    end)
  end

  it("is signalled after the grace if it is blocked", function()
    local rig = start("print('ready') require('socket').sleep(60)", '{ grace = "50ms" }')
    rig:answer({ "job", "stopping", 2 })
    rig:reaches("job", "idle", 2)
  end)

  it("is not signalled in a shield or in its cleanup, however long they take", function()
    local rig = start(
      [[
      local nap = require("socket").sleep
      ctx:defer(function() nap(0.7) print("cleaned up") end)
      ctx:shield(function()
        print("ready")
        while not ctx:stopping() do nap(0.01) end
        nap(0.7) print("committed")
      end)
      ctx:sleep("1h")]],
      '{ grace = "500ms" }'
    )
    rig:answer({ "job", "stopping", 2 })
    rig:reaches("job", "idle", 2)
    assert.same({ "ready", "committed", "cleaned up" }, rig:messages(1))
  end)

  it("cleans up when its process times out", function()
    local rig = start(
      "ctx:defer(function() print('cleaned up') end) print('ready') ctx:sleep('1h')",
      '{ timeout = "200ms" }'
    )
    rig:reaches("job", "failed", 1)
    assert.matches("cleaned up.*timed out", table.concat(rig:messages(1)))
  end)
end)

describe("a value that crosses", function()
  local function crossed(...)
    return codec.decode(assert(codec.encode(...)))
  end

  it("keeps every bit and the kind of a number", function()
    local numbers = { 0, -1, 0.1, 1.0, 1e300, 5e-324, 2 ^ 53, 1e17, 1 / 0, -1 / 0, -1 / math.huge }
    numbers[#numbers + 1] = math.maxinteger
    numbers[#numbers + 1] = math.mininteger
    math.randomseed(11)
    for _ = 1, 2000 do
      numbers[#numbers + 1] = (math.random() - 0.5) * 10 ^ math.random(-300, 300)
    end
    for _, number in ipairs(numbers) do
      local copy = crossed(number)
      assert(copy == number and 1 / copy == 1 / number, number)
      assert.equal(tostring(number), tostring(copy))
    end
    local nan = crossed(0 / 0)
    assert.is_true(nan ~= nan)
  end)

  it("keeps odd keys, shared tables, cycles and JSON's numbers", function()
    local shared = { [true] = "}", [0.5] = "", [{}] = false }
    shared.self = shared
    local first, second, id = crossed(shared, { shared }, json.number("12345678901234567890"))
    assert.is_true(first == second[1] and first.self == first)
    assert.same({ "}", "" }, { first[true], first[0.5] })
    assert.equal("12345678901234567890", json.encode(id))
  end)

  it("is refused if it would not arrive whole", function()
    local deep = {}
    for _ = 1, 1001 do
      deep = { deep }
    end
    for expected, value in pairs({
      ["a table with a metatable (at a)"] = { a = setmetatable({ 1 }, {}) },
      ["a coroutine"] = coroutine.create(function() end),
      ["a function as a key"] = { [print] = 1 },
      ["a table nested more than 1000 deep"] = deep,
    }) do
      assert.same(
        { nil, expected .. " cannot cross to another process", 1 },
        { codec.encode(value) }
      )
    end
  end)
end)
