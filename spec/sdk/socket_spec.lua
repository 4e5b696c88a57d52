local socket = require("socket")
local testing = require("synapsys.testing")

describe("ctx:socket", function()
  local listener, port

  before_each(function()
    listener = assert(socket.bind("127.0.0.1", 0))
    listener:settimeout(20)
    port = select(2, listener:getsockname())
  end)

  after_each(function()
    listener:close()
  end)

  -- The body gets a wrapped client, and the server's end as it is.
  local function run(body, options)
    local job = testing.run(function(ctx)
      local tcp = ctx:socket(socket.tcp())
      assert(tcp:connect("localhost", port))
      local peer = assert(listener:accept())
      peer:setoption("tcp-nodelay", true)
      ctx:defer(function()
        tcp:close()
        peer:close()
      end)
      return body(ctx, tcp, peer)
    end, options)
    assert.same({}, job.lines)
    return job.result, job
  end

  local TEXT = "one\r\ntwo\n\nthree and a tail"
  for name, read in pairs({
    lines = function(tcp)
      return {
        { tcp:receive() },
        { tcp:receive("*l", ">") },
        { tcp:receive("*l") },
        { tcp:receive() },
      }
    end,
    counts = function(tcp)
      return {
        { tcp:receive(4) },
        { tcp:receive(6, "ab") },
        { tcp:receive(0) },
        { tcp:receive(99) },
      }
    end,
    everything = function(tcp)
      return { { tcp:receive("*a", ">") }, { tcp:receive("*a") } }
    end,
  }) do
    it("receives " .. name .. " as LuaSocket does, however the bytes are split", function()
      local plain = assert(socket.connect("127.0.0.1", port))
      local server = assert(listener:accept())
      server:send(TEXT)
      server:close()
      local expected = read(plain)
      plain:close()
      for _, size in ipairs({ 1, 3, #TEXT }) do
        local got = run(function(ctx, tcp, peer)
          ctx:spawn(function()
            for first = 1, #TEXT, size do
              peer:send(TEXT:sub(first, first + size - 1))
              coroutine.yield()
            end
            peer:close()
          end)
          return read(tcp)
        end)
        assert.same(expected, got)
      end
    end)
  end

  it("sends more than the system will take at once, or a part of it", function()
    local data = ("0123456789"):rep(2000000)
    local got = run(function(ctx, tcp, peer)
      local reader = ctx:spawn(function()
        return ctx:socket(peer):receive("*a")
      end)
      local last = tcp:send(data, 3, -2)
      tcp:shutdown("send")
      return { last, reader:wait() == data:sub(3, -2) }
    end)
    assert.same({ #data - 1, true }, got)
  end)

  it("keeps its own timeout, and gives what had arrived", function()
    local got, job = run(function(_, tcp, peer)
      peer:send("part")
      tcp:settimeout(30)
      return { tcp:gettimeout(), tcp:receive() }
    end)
    assert.same({ 30, nil, "timeout", "part" }, got)
    assert.near(30, job.time, 0.1)
  end)

  it("loses nothing to a cancelled receive", function()
    local got = run(function(ctx, tcp, peer)
      peer:send("one\ntw")
      local timeout = select(2, ctx:timeout(1, tcp.receive, tcp, 99))
      peer:send("o\n")
      return { timeout, tcp:dirty(), tcp:receive(1), tcp:receive(), tcp:receive() }
    end)
    assert.same({ "timeout", true, "o", "ne", "two" }, got)
  end)

  it("says closed when another task closes it", function()
    local got = run(function(ctx, tcp)
      ctx:spawn(function()
        ctx:sleep(1)
        tcp:close()
      end)
      return { tcp:receive() }
    end)
    assert.same({ nil, "closed", "" }, got)
  end)

  it("reports a refused connection, and refuses what is not a stream", function()
    listener:close()
    local job = testing.run(function(ctx)
      return ctx:socket(socket.tcp()):connect("localhost", port)
    end)
    assert.equal("connection refused", job.error)
    job = testing.run(function(ctx)
      ctx:socket(socket.udp())
    end)
    assert.matches("takes a LuaSocket or LuaSec stream", job.error)
  end)

  it("can connect again after a refusal, under either of the method's names", function()
    local closed = assert(socket.bind("127.0.0.1", 0))
    local closed_port = select(2, closed:getsockname())
    closed:close()
    local result = run(function(ctx)
      local tcp = ctx:socket(socket.tcp())
      local _, first = tcp:connect("127.0.0.1", closed_port)
      local _, second = tcp:connect("127.0.0.1", closed_port)
      return { first, second, tcp:setpeername("127.0.0.1", port), tcp:close() }
    end)
    assert.same({ "connection refused", "connection refused", 1, 1 }, result)
  end)

  it("still works where Lua cannot yield", function()
    local got = run(function(_, tcp, peer)
      peer:send("one\n")
      tcp:settimeout(0.01)
      return coroutine.wrap(function()
        return { tcp:receive(), tcp:receive() }
      end)()
    end)
    assert.same({ "one", nil, "timeout", "" }, got)
  end)
end)
