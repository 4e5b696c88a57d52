local Peer = require("spec.support.peer")
local Rig = require("spec.sdk.rig")
local socket = require("socket")
local system = require("spec.support.system")
local testing = require("synapsys.testing")

describe("cancellable I/O", function()
  local rig, site, outcome

  -- Starts the body beside a sibling that counts its own turns.
  local function start(body)
    rig.turns = 0
    rig.worker:progressive("io", function(ctx)
      outcome = { body(ctx) }
    end)
    rig.worker:endless("sibling", function(ctx)
      while ctx:wait(0.001) do
        rig.turns = rig.turns + 1
      end
    end)
    rig:start()
    site.meanwhile = rig.peer.meanwhile
    rig:answer({ "io", "running", 1, 1 }, { "sibling", "running", 1, 2 })
  end

  local function result()
    return site:till("the body to return", function()
      return outcome
    end)
  end

  local function sibling_runs()
    local turns = rig.turns
    site:till("the sibling to run", function()
      return rig.turns > turns + 3
    end)
  end

  before_each(function()
    rig, site, outcome = Rig.new(), Peer.new(), nil
  end)
  after_each(function()
    Rig.close_all()
    site:close()
  end)

  describe("ctx:request", function()
    it("sends just what it is given, and returns any status", function()
      start(function(ctx)
        return ctx:request({
          url = site.url .. "/rows?x=1",
          method = "put",
          headers = { ["X-Count"] = 3, ["X-Empty"] = "" },
          body = " a\0b ",
        })
      end)
      local request = site:next()
      sibling_runs()
      assert.same({ "PUT", "/rows?x=1", " a\0b " }, { request.method, request.path, request.body })
      assert.same({
        host = site.url:match("//(.*)"),
        accept = "*/*",
        ["accept-encoding"] = request.headers["accept-encoding"]:match(".*gzip.*"),
        ["user-agent"] = "synapsys-lua",
        ["content-length"] = "5",
        ["x-count"] = "3",
        ["x-empty"] = "",
      }, request.headers)
      request:respond(
        302,
        "moved\0",
        { "Location: /b", "Vary: a", "vary:b ", "Set-Cookie: a", "Set-Cookie: b" }
      )
      assert.same({
        status = 302,
        body = "moved\0",
        headers = {
          location = "/b",
          vary = "a, b",
          ["set-cookie"] = "a\nb",
          ["content-length"] = "6",
        },
      }, result()[1])
    end)

    it("never carries Core's token, even to Core", function()
      start(function(ctx)
        return ctx:request(rig.peer.url .. "/mine")
      end)
      rig.peer:till("the response", function()
        return outcome
      end)
      for _, request in ipairs(rig.peer.requests) do
        assert.equal(request.method == "POST", request.headers.authorization ~= nil)
      end
      assert.equal(200, outcome[1].status)
    end)

    it("is aborted by a stop", function()
      start(function(ctx)
        return ctx:request(site.url)
      end)
      local request = site:next()
      rig:answer({ "io", "stopping", 2 })
      rig:reaches("io", "idle", 2)
      site:till("the connection to close", function()
        return not site:is_connected(request)
      end)
      assert.is_nil(outcome)
    end)

    it("returns nil and the cause when the exchange fails", function()
      function site.handler(request)
        if request.path == "/large" then
          request:respond(200, ("x"):rep(11))
        end
      end
      start(function(ctx)
        return select(2, ctx:request("http://127.0.0.1:" .. system.free_port())),
          select(2, ctx:request({ url = site.url, timeout = "50ms" })),
          select(2, ctx:request({ url = site.url .. "/large", max_bytes = 10 }))
      end)
      assert.matches("^connection refused", result()[1])
      assert.matches("^timeout", result()[2])
      assert.equal("the reply is larger than 10 bytes", result()[3])
    end)

    it("refuses what would not stay text, or is not HTTP", function()
      for expected, request in pairs({
        ["on one line"] = { url = site.url, headers = { A = "1\r\nB: 2" } },
        ["valid header names"] = { url = site.url, headers = { ["A: 1\r\nB"] = "2" } },
        ["an HTTP method"] = { url = site.url, method = "GET / HTTP/1.1\r\nX:" },
        ["valid URL"] = { url = site.url .. "/a\r\nB: 2" },
        ["starts with http"] = { url = "file:///etc/hostname" },
        ["needs a url"] = {},
        ["did you mean 'headers'"] = { url = site.url, header = {} },
      }) do
        local job = testing.run(function(ctx)
          ctx:request(request)
        end)
        assert.matches("^%[Synapsys%] .*" .. expected, job.error)
      end
    end)
  end)

  describe("ctx:poll", function()
    local near, far

    before_each(function()
      local listener = assert(socket.bind("127.0.0.1", 0))
      near = assert(socket.connect("127.0.0.1", (select(2, listener:getsockname()))))
      far = assert(listener:accept())
      listener:close()
    end)
    after_each(function()
      near:close()
      far:close()
    end)

    it("waits for a socket while siblings run, and sees what LuaSocket has buffered", function()
      start(function(ctx)
        return ctx:poll(near, "r"), near:receive(), ctx:poll(near, "r"), near:receive()
      end)
      sibling_runs()
      assert.is_nil(outcome)
      far:send("one\ntwo\n")
      assert.same({ true, "one", true, "two" }, result())
    end)

    it("takes a descriptor, times out, and notices a closed socket", function()
      start(function(ctx)
        local writable = ctx:poll(near:getfd(), "w")
        local _, timeout = ctx:poll(near:getfd(), "r", "20ms")
        far:close()
        local hung_up = ctx:poll(near, "r")
        near:close()
        return writable, timeout, hung_up, select(2, ctx:poll(near, "r"))
      end)
      assert.same({ true, "timeout", true, "closed" }, result())
    end)

    it("does not take a closed descriptor for a ready one", function()
      start(function(ctx)
        return ctx:poll(1000000, "r")
      end)
      assert.same({ nil, "closed" }, result())
    end)

    it("sees a sibling close the socket, even if another takes its number", function()
      start(function(ctx)
        local number = near:getfd()
        local object = ctx:spawn(ctx.poll, ctx, near, "r")
        local bare = ctx:spawn(ctx.poll, ctx, number, "r")
        ctx:sleep(0.05)
        near:close()
        local others = {}
        repeat
          others[#others + 1] = socket.udp4()
        until others[#others]:getfd() >= number
        local problems = { select(2, object:wait()), (select(2, bare:wait())) }
        return problems, others
      end)
      assert.same({ "closed", "closed" }, result()[1])
    end)

    it("wakes only as many as there is something for", function()
      near:settimeout(0)
      local woken = {}
      start(function(ctx)
        for _ = 1, 3 do
          ctx:spawn(function()
            table.insert(woken, ctx:poll(near, "r") and (near:receive() or "nothing"))
          end)
        end
      end)
      for count, line in ipairs({ "one", "two", "three" }) do
        sibling_runs()
        far:send(line .. "\n")
        site:till(line, function()
          return woken[count]
        end)
      end
      assert.same({ "one", "two", "three" }, woken)
    end)

    it("serves a reader and a writer of one socket apart", function()
      near:settimeout(0)
      far:settimeout(0)
      local writable
      start(function(ctx)
        repeat
        until not near:send(("x"):rep(65536))
        ctx:spawn(function()
          writable = ctx:poll(near, "w")
        end)
        return ctx:poll(near, "r")
      end)
      sibling_runs()
      site:till("room to write", function()
        far:receive(2 ^ 20)
        return writable
      end)
      assert.is_nil(outcome)
      far:send("x")
      assert.same({ true }, result())
    end)

    it("is interrupted by a stop", function()
      start(function(ctx)
        return ctx:poll(near, "r")
      end)
      rig:reaches("io", "running", 1)
      rig:answer({ "io", "stopping", 2 })
      rig:reaches("io", "idle", 2)
      assert.is_nil(outcome)
    end)
  end)
end)
