-- Other people's clients on ctx:socket, in a real worker.
local Child = require("spec.support.child")
local Redis = require("spec.support.redis")
local Rig = require("spec.sdk.rig")
local certificates = require("spec.faults.support.certificates")
local socket = require("socket")
local system = require("spec.support.system")

describe("ctx:socket", function()
  after_each(Rig.close_all)

  local function connect(ctx, port)
    local tcp = ctx:socket(socket.tcp())
    ctx:defer(function()
      tcp:close()
    end)
    assert(tcp:connect("localhost", port))
    return tcp
  end

  local function start(body)
    local rig = Rig.new()
    rig.worker:progressive("job", body)
    rig:start()
    rig:answer({ "job", "running", 1, 1 })
    return rig
  end

  it("lets redis-lua block in one task while another feeds it, until a stop", function()
    local server, popped = Redis.start(), {}
    finally(function()
      server:close()
    end)
    local large = ("0123456789"):rep(500000)
    local rig = start(function(ctx)
      local function client()
        return require("redis").connect({ socket = connect(ctx, server.port) })
      end
      ctx:spawn(function()
        ctx:sleep("20ms")
        client():rpush("words", "one", large)
      end)
      local consumer = client()
      while true do
        table.insert(popped, consumer:blpop("words", 0)[2])
      end
    end)
    rig.peer:till("two words", function()
      return #popped == 2
    end)
    rig:answer({ "job", "stopping", 2 })
    rig:reaches("job", "idle", 2)
    assert.is_true(popped[1] == "one" and popped[2] == large)
    assert.same({}, rig:messages(1))
  end)

  it("lets socket.http wait for a server that runs on the same thread", function()
    if rawget(_G, "jit") then
      assert(load(system.read("docs/sockets.md"):match(".*```lua\n(.-)```")))()
    end
    local results
    local rig = start(function(ctx)
      local server = ctx:socket(assert(socket.bind("127.0.0.1", 0)))
      local url = "http://127.0.0.1:" .. select(2, server:getsockname())
      ctx:spawn(function()
        local peer = assert(server:accept())
        repeat
        until assert(peer:receive()) == ""
        assert(peer:send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe"))
        ctx:sleep("10ms")
        assert(peer:send("\r\n3\r\nllo\r\n0\r\n\r\n"))
        peer:close()
        server:close()
      end)
      local function get()
        local parts = {}
        local ok, status = require("socket.http").request({
          url = url,
          sink = require("ltn12").sink.table(parts),
          create = function()
            return ctx:socket(socket.tcp())
          end,
        })
        return { ok or false, status, table.concat(parts) }
      end
      results = { get(), get() }
    end)
    rig:reaches("job", "idle", 1)
    assert.same({ { 1, 200, "hello" }, { false, "connection refused", "" } }, results)
  end)

  it("carries TLS through LuaSec, against openssl's server", function()
    local set, port, lines = certificates.generate(), system.free_port(), {}
    local own = set.private
    local words = "openssl s_server -rev -accept 127.0.0.1:%d -cert %s -key %s"
    local server =
      Child.start({ "sh", "-c", "exec " .. words:format(port, own.certificate, own.key) })
    finally(function()
      server:close()
      system.remove(set.folder)
    end)
    server:prints("ACCEPT")
    local rig = start(function(ctx)
      local params =
        { mode = "client", protocol = "any", verify = "peer", cafile = set.private_ca.certificate }
      local tls = ctx:socket(assert(require("ssl").wrap(connect(ctx, port), params)))
      ctx:defer(function()
        tls:close()
      end)
      assert(tls:dohandshake())
      ctx:spawn(function()
        ctx:sleep("20ms")
        assert(tls:send("stressed\ndrawer\n"))
      end)
      lines = { tls:receive(), tls:receive(7), ctx:timeout("20ms", tls.receive, tls) }
    end)
    rig:reaches("job", "idle", 1)
    assert.same({ "desserts", "reward\n", nil, "timeout" }, lines)
  end)
end)
