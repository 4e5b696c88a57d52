local Gateway = require("spec.faults.support.gateway")
local Scene = require("spec.faults.support.scene")
local Tinyproxy = require("spec.faults.support.tinyproxy")

describe("a worker and a proxy", function()
  local scene, keys = Scene.for_each_spec()
  local proxy, gateway

  before_each(function()
    proxy, gateway = scene:own(Tinyproxy.start()), scene:serve(keys.public)
  end)

  -- Connects a worker to Core under that name, and returns what the proxy was asked.
  local function proxied(name, env, options)
    options = options or {}
    options.core_url = gateway:url(name)
    scene:add_host(env)
    scene:work(options):is("connected")
    return proxy:requests()
  end

  local function tunnel(name)
    return { ("CONNECT %s:%d"):format(name, gateway.port) }
  end

  it("tunnels through the setting, and leaves the name to the proxy", function()
    assert.same(tunnel("core.test"), proxied("core.test", {}, { proxy = proxy.url }))
    scene:has_every_line(scene:run("count"))
    assert.same({}, scene.host:events("lookup"))
    scene.host:logged_only()
    scene.host:shuts_down()
  end)

  it("obeys the setting even for loopback, and over every variable", function()
    local other = scene:own(Gateway.start({}))
    local env = { SYNAPSYS_PROXY = proxy.url, https_proxy = other:url(), no_proxy = "*" }
    assert.same(tunnel("127.0.0.1"), proxied("127.0.0.1", env))
  end)

  for _, variable in ipairs({ "https_proxy", "HTTPS_PROXY", "all_proxy" }) do
    it("obeys " .. variable, function()
      assert.same(tunnel("core.test"), proxied("core.test", { [variable] = proxy.url }))
    end)
  end

  it("obeys http_proxy", function()
    gateway.usual.tls = nil
    gateway:set({})
    local asked = proxied("core.test", { http_proxy = proxy.url })
    assert.equal("POST " .. gateway:url("core.test") .. "/api/v1/workers/heartbeat", asked[2])
  end)

  it("obeys no_proxy", function()
    local env = { https_proxy = proxy.url, no_proxy = "other.test, core.test" }
    assert.same({}, proxied("core.test", env))
  end)

  it("ignores the variables for loopback", function()
    assert.same({}, proxied("127.0.0.1", { https_proxy = proxy.url, all_proxy = proxy.url }))
  end)

  it("checks an https proxy against ca_file", function()
    local secure = scene:own(Gateway.start({ tls = keys.private, upstream = scene.core.url }))
    local ca_file = keys.private_ca.certificate
    scene
      :work({ core_url = scene.core.url, proxy = secure:url(), ca_file = ca_file })
      :is("connected")
    assert.equal(scene.core.url .. "/api/health", secure:requests()[1].path)
  end)

  it("survives a proxy that refuses the tunnel", function()
    scene:work({ proxy = proxy.url })
    scene:survives({
      cause = "proxy failure.*403",
      begin = function()
        proxy:reconfigure("ConnectPort " .. proxy.port)
      end,
      finish = function()
        proxy:reconfigure()
      end,
    })
  end)

  it("blames the proxy when that is down, however it was named", function()
    local down = scene:own(Gateway.start({ refuse = true }))
    for _, variable in ipairs({ "SYNAPSYS_PROXY", "https_proxy" }) do
      scene:add_host({ [variable] = down:url() })
      local host = scene:work({ core_url = gateway:url("core.test") })
      host:logs(Scene.outage("proxy failure: Failed to connect .*127%.0%.0%.1"))
      host:shuts_down()
    end
  end)

  describe("with credentials", function()
    local function address(password, scheme)
      return ("%s://agent:%s@127.0.0.1:%d"):format(scheme or "http", password, proxy.port)
    end

    before_each(function()
      proxy:reconfigure("BasicAuth agent hunter2")
    end)

    it("gives them to the proxy and not to Core", function()
      proxied("core.test", {}, { proxy = address("hunter2") })
      assert.is_nil(gateway:requests({ method = "POST" })[1].headers["proxy-authorization"])
    end)

    it("says that the proxy wants some", function()
      scene:work({ proxy = proxy.url }):logs(Scene.outage("proxy failure.*407"))
    end)

    it("does not blame the token alone when the proxy may have refused them", function()
      local host = scene:work({ core_url = scene.core.url, proxy = address("hunter3") })
      host:logs(Scene.outage("HTTP 401: the proxy refused, or the token"))
    end)

    it("never shows them, whether they are refused or the address is malformed", function()
      for _, env in ipairs({
        { SYNAPSYS_PROXY = address("hunter3") },
        { https_proxy = address("hunter3") },
        { https_proxy = address("hunter2", "gopher") },
        { https_proxy = address("hunter2") .. "x" },
        { https_proxy = address("hunter2 " .. ("x"):rep(300)) },
      }) do
        scene:add_host(env)
        local host = scene:work({ core_url = gateway:url("core.test"), log_level = "debug" })
        local shown = host:is("disconnected").last_error
        host:shuts_down()
        assert.not_matches("hunter", shown .. host:log())
        assert.matches("^proxy failure", shown)
      end
    end)
  end)
end)
