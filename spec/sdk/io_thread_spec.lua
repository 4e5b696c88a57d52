local Peer = require("spec.support.peer")
local Pending = require("synapsys.runtime.pending")
local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")
local procfs = require("spec.support.procfs")
local request = require("synapsys.runtime.request")
local socket = require("socket")

describe("the I/O thread", function()
  local site

  before_each(function()
    site = Peer.new()
  end)
  after_each(function()
    Rig.close_all()
    site:close()
  end)

  describe("of an engine that sends no heartbeats", function()
    local SETTINGS = { log_queue_bytes = 4096, log_batch_lines = 1, log_batch_bytes = 1024 }
    local engine, pending

    before_each(function()
      engine = assert(native.engine(SETTINGS, {}, 0))
      pending = Pending.new(engine)
      assert(engine:open())
      function site.meanwhile()
        while native.is_ready(engine:pollfd(), "r", 0) do
          local kind, id = engine:next_event()
          if kind then
            pending:on_over(id)
          end
        end
      end
    end)
    after_each(function()
      engine:close()
    end)

    local function till_over(wait)
      return site:till("the wait to end", function()
        return wait.over and wait
      end)
    end

    it("starts with the first wait, and ends with the engine #unsanitized", function()
      local before = procfs.number("self", "Threads")
      local wait = pending:request(request.prepare(site.url))
      site:next():respond(200, "hello")
      assert.equal("hello", till_over(wait).result.body)
      assert.equal(before + 1, procfs.number("self", "Threads"))
      engine:close()
      site:till("the thread to end", function()
        return procfs.number("self", "Threads") == before
      end)
      assert.matches("cannot start the I/O thread", pending:after(0, print).problem)
    end)

    it("survives a poll of a stale number, which may now be one of its own", function()
      local probe = assert(socket.bind("127.0.0.1", 0))
      local stale = probe:getfd()
      probe:close()
      till_over(pending:after(0))
      assert.equal("closed", till_over(pending:watch(stale, "r")).problem)
      till_over(pending:after(0))
    end)

    it("rings timers in order, and none that was cancelled", function()
      math.randomseed(1)
      local start, waits, rung, expected = native.now() + 0.2, {}, {}, {}
      local last = pending:add(native.delay, start + 0.2)
      for index = 1, 2000 do
        local moment = start + math.random() / 10
        waits[index] = pending:add(native.delay, moment)
        waits[index].moment, waits[index].on_over =
          moment, function()
            rung[#rung + 1] = moment
          end
      end
      local in_time = till_over(pending:add(native.delay, 0)) and native.now() < start
      for _, wait in ipairs(waits) do
        if not wait.over and math.random() < 0.5 then
          pending:cancel(wait)
        else
          expected[#expected + 1] = wait.moment
        end
      end
      till_over(last)
      site:till("every timer", function()
        return #rung >= #expected
      end)
      table.sort(expected)
      if not in_time then -- a busy machine set some after others were due
        table.sort(rung)
      end
      assert.same(expected, rung)
    end)
  end)

  local function launch(descriptors, body)
    local core = Rig.core()
    core.shell = ('ulimit -n %d && exec "$@"'):format(descriptors)
    local source = 'local url = %q worker:progressive("job", function(ctx) %s end) worker:run()'
    local child = core:launch(source:format(site.url, body))
    core:answer({ "job", "running", 1, 1 })
    return core, child
  end

  local function till_printed(child, pattern)
    return site:till("the child to print " .. pattern, function()
      return child:stdout():match(pattern)
    end)
  end

  it("sends an eighth as many requests at once as there may be descriptors", function()
    local _, child = launch(
      64,
      [[
        for _ = 1, 100 do ctx:spawn(function() assert(ctx:request(url)) end) end
        ctx:sleep(0.1)
        print(select(2, ctx:request({ url = url, timeout = "200ms" })))
      ]]
    )
    assert.matches("^timeout: .*waiting its turn.* 8 requests at once", till_printed(child, ".+\n"))
    for _ = 1, 100 do
      site:next():respond(200)
    end
    assert.same({ 100, 8 }, { #site.requests, site.accepted })
  end)

  it("names the cause when the host has used the descriptors up", function()
    local _, child = launch(
      64,
      [[
        ctx:request({ url = url, timeout = "10ms" })
        ctx:sleep(0.1)
        local files = {}
        repeat local file = io.open("/dev/null") files[#files + 1] = file until not file
        print(select(2, ctx:request(url)))
      ]]
    )
    assert.matches("^out of descriptors", till_printed(child, ".+\n"))
  end)

  it("wakes more polls than there may be descriptors", function()
    local _, child = launch(
      64,
      [[
        local udp, tasks = require("socket").udp(), {}
        assert(udp:setsockname("127.0.0.1", 0))
        for index = 1, 300 do tasks[index] = ctx:spawn(ctx.poll, ctx, udp, "r") end
        ctx:sleep(0.1)
        print("port", (select(2, udp:getsockname())))
        for _, task in ipairs(tasks) do assert(task:wait()) end
        print("all woke")
      ]]
    )
    local sender = socket.udp()
    sender:sendto("x", "127.0.0.1", tonumber(till_printed(child, "port\t(%d+)\n")))
    till_printed(child, "all woke")
    sender:close()
  end)

  it("has let go of a polled socket by the time it is closed", function()
    local _, child = launch(
      256,
      [[
        local socket, port = require("socket"), 0
        for round = 1, 100 do
          local server, problem = socket.bind("127.0.0.1", port)
          if not server then return print(problem) end
          port = select(2, server:getsockname())
          ctx:poll(server, "r", "5ms")
          server:close()
        end
        print("always free")
      ]]
    )
    assert.equal("always free\n", till_printed(child, ".+\n"))
  end)
end)
