local Gateway = require("spec.faults.support.gateway")
local Scene = require("spec.faults.support.scene")
local system = require("spec.support.system")

describe("connections", function()
  local scene, keys = Scene.for_each_spec()

  it("are kept alive: the health check and ten beats share one", function()
    local gateway = scene:serve(keys.private)
    local host = scene:work({ ca_file = keys.private_ca.certificate })
    scene:run("count")
    gateway:awaits(8)
    assert.is_true(#gateway:requests({ connection = 1, method = "POST" }) >= 10)
    assert.equal(1, #host:events("connect"))
    host:logged_only()
  end)

  it("are replaced without a word when the server closes an idle one", function()
    local gateway, host = scene:serve(), scene:work()
    local run_id = scene:run("count")
    gateway:set({ fault = "lost_reply", only_reused = true })
    gateway:awaits(3, { fault = "lost_reply" })
    scene:has_every_line(run_id)
    host:logged_only()
  end)

  it("are not inherited by the children of os.execute", function()
    scene:serve()
    local host, other = scene:work(), scene:own(Gateway.start({}))
    scene:run("errands")
    host:call("cheetah", { url = other:url() })
    host:call("send", "stream", 1)
    assert.is_true(host:call("flush", 15).ok)
    assert.equal(200, host:call("request", other:url()).status)

    local function connections(listing)
      local table_of_tcp, found = system.read("/proc/net/tcp"), 0
      for inode in listing:gmatch("socket:%[(%d+)%]") do
        found = found + (table_of_tcp:find(" " .. inode .. " %d+ %x+ ") and 1 or 0)
      end
      return found
    end
    local path = host.shim.folder .. "/inherited"
    host:call("execute", "ls -l /proc/self/fd >" .. system.quote(path))
    assert.equal(3, connections(system.shell(("ls -l /proc/%d/fd"):format(host.pid))))
    assert.matches("/dev/null", system.read(path))
    assert.equal(0, connections(system.read(path)))
  end)

  it("never carry the final beat twice", function()
    local gateway, host = scene:serve(), scene:work({ heartbeat_interval = "1h" })
    host:is("connected")
    gateway:set({ fault = "lost_reply" })
    assert.is_true(host:call("shutdown", 15).ok)
    assert.equal(1, #gateway:requests({ fault = "lost_reply" }))
    host:logged_only("heartbeat failed during shutdown %(network failure")
  end)

  it("never carry a body's unsafe request twice, but do retry its GET", function()
    scene:serve()
    local host, other = scene:work(), scene:own(Gateway.start({}))
    scene:run("errands")
    for method, tries in pairs({ POST = 1, PUT = 1, PATCH = 1, DELETE = 1, GET = 2 }) do
      other:set({})
      assert.equal(200, host:call("request", other:url()).status) -- leaves a connection to reuse
      other:set({ fault = "lost_reply" })
      local outcome = host:call("request", { url = other:url() .. "/order", method = method })
      assert.matches("network failure", outcome.problem)
      assert.equal(tries, #other:requests({ method = method, path = "/order" }), method)
    end
  end)
end)
