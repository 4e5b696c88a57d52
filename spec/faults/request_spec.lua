local Gateway = require("spec.faults.support.gateway")
local Nginx = require("spec.support.nginx")
local Scene = require("spec.faults.support.scene")
local Tinyproxy = require("spec.faults.support.tinyproxy")
local certificates = require("spec.faults.support.certificates")
local lfs = require("lfs")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local OWN_THREADS = 3 -- the host's, the heartbeat's and the I/O thread

describe("ctx:request", function()
  local scene, keys = Scene.for_each_spec()
  local ca_file = keys.private_ca.certificate
  local host, other

  local function prepare(env, options)
    scene:serve(keys.private)
    scene:add_host(env)
    options = options or {}
    options.ca_file, options.core_url = ca_file, scene.gateway:url("healthy.test")
    host, other = scene:work(options), scene:own(Gateway.start({ tls = keys.public }))
    scene:run("errands")
  end

  local function get(name, options)
    options = options or {}
    options.url = other:url(name)
    local outcome = host:call("request", options)
    return outcome.status or outcome.problem
  end

  -- No request disturbs the worker or the host.
  local function spec(sentence, body)
    it(sentence, function()
      body()
      host:logged_only()
      host:shuts_down()
    end)
  end

  spec("refuses a bad certificate with the reason, and sends nothing", function()
    prepare()
    local reasons = { expired = "expired", misnamed = "subject name", public = "issuer" }
    for name, reason in pairs(reasons) do
      other:set({ tls = keys[name] })
      assert.matches("TLS failure.*" .. reason, get("core.test", { ca_file = ca_file }))
    end
    assert.same({}, other:requests())
  end)

  spec("shares no trust, connection or certificate with the worker", function()
    prepare({}, { client_cert = keys.client.certificate, client_key = keys.client.key })
    assert.equal(200, get("core.test"))
    local to_core = host:call("request", scene.gateway:url("healthy.test") .. "/api/health")
    assert.matches("TLS failure.*issuer", to_core.problem)

    local own = keys.private
    other:set({ tls = own, drop = true })
    assert.equal(200, get("core.test", { ca_file = ca_file }))
    assert.matches("TLS failure.*issuer", get("core.test"))
    other:set({
      tls = { certificate = own.certificate, key = own.key, client_ca = ca_file },
      drop = true,
    })
    assert.matches("TLS failure.*certificate required", get("core.test", { ca_file = ca_file }))
  end)

  spec("reads the system's certificates once, and again when they change", function()
    prepare()
    other:set({ fault = "no_keep_alive" })
    wait.till("the file to be some seconds old", function()
      return os.time() - lfs.attributes(host.shim.folder .. "/ca-certificates.crt", "change") >= 3
    end)
    for _ = 1, 10 do
      assert.equal(200, get("core.test", { body = "x" }))
    end
    assert.equal(1, #host:events("certificates"))
    certificates.install(keys.private_ca, host.shim.folder)
    assert.matches("TLS failure.*issuer", get("core.test"))
  end)

  -- Its "/moved" leads to plain HTTP, and every other path tells of the request in its status.
  local function start_secure_nginx()
    local port = system.free_port()
    scene:own(Nginx.start({
      server = ([[
        listen 127.0.0.1:%d ssl;
        ssl_certificate %s;
        ssl_certificate_key %s;
        ssl_session_cache shared:sessions:1m;
        keepalive_timeout 0;
        location = /moved { return 307 http://127.0.0.1:@PORT@/; }
        if ($ssl_session_reused = r) { set $kind 1; }
        location = /session { if ($kind) { return 201; } return 200; }
        location / { if ($http_authorization) { return 202; } return 200; }
      ]]):format(port, keys.public.certificate, keys.public.key),
    }))
    return "https://127.0.0.1:" .. port
  end

  spec("resumes the TLS session of an earlier request", function()
    prepare()
    local url = start_secure_nginx() .. "/session"
    assert.same(
      { 200, 201 },
      { host:call("request", url).status, host:call("request", url).status }
    )
  end)

  spec("takes neither credentials nor a body from https to http", function()
    prepare()
    local url = start_secure_nginx()
    local request = { url = url, headers = { Authorization = "Bearer mine" }, redirects = 1 }
    assert.equal(202, host:call("request", request).status)
    request.url = url .. "/moved"
    assert.equal(200, host:call("request", request).status)
    request.body = "password=mine"
    assert.matches("body from https to http", host:call("request", request).problem)
  end)

  it("lets the host exit in the middle of many handshakes", function()
    local request = { url = start_secure_nginx(), body = "x" }
    for _, close_state in ipairs({ true, false }) do
      prepare()
      host.shim:slow_down_exit()
      host:call("keep_requesting", request, 100)
      host:awaits(300, "connect")
      host:exits(close_state)
    end
  end)

  spec("ends a stalled handshake, a dripping reply and an endless one", function()
    prepare()
    other:set({ mute = true })
    assert.matches("timeout", get(nil, { timeout = 0.3 }))
    other:set({ fault = "drip" })
    assert.matches("timeout", get(nil, { timeout = 0.7 }))
    other:set({ fault = "endless_body" })
    assert.matches("larger than 100000 bytes", get(nil, { max_bytes = 100000 }))
    other:set({ fault = "endless_head" })
    assert.matches("no room for its headers", get())
  end)

  spec("obeys the proxy variables, except for loopback", function()
    local proxy = scene:own(Tinyproxy.start())
    prepare({ https_proxy = proxy.url, no_proxy = "healthy.test" })
    assert.equal(200, get("127.0.0.1"))
    assert.equal(200, get("core.test"))
    assert.same({ "CONNECT core.test:" .. other.port }, proxy:requests())
  end)

  spec("starts few threads for a name whose lookups hang, and works again after", function()
    prepare()
    host.shim:dns("fails")
    assert.matches("DNS failure.*core.test", get("core.test"))
    host.shim:dns("hangs")
    for _ = 1, 30 do
      assert.matches("DNS failure", get("core.test", { timeout = 0.05 }))
    end
    host:has_few_threads(OWN_THREADS, 4)
    assert.equal(200, get("healthy.test"))
    host.shim:dns("works")
    wait.till("the name to work", function()
      return get("core.test") == 200
    end)
  end)

  spec("starts few threads for many such names, and still reaches an address", function()
    prepare()
    host.shim:dns("hangs")
    for number = 1, 80 do
      assert.matches("DNS failure", get(number .. ".test", { timeout = 0.02 }))
    end
    host:has_few_threads(OWN_THREADS, 2 * 32)
    assert.equal(200, get("127.0.0.1"))
  end)

  spec("is stopped in the middle of a hung lookup", function()
    prepare()
    host.shim:dns("hangs")
    host:call("begin_request", { url = other:url("core.test"), timeout = "1h" })
    wait.till("the lookup", function()
      return host:events("lookup")[2]
    end)
    scene.core:stop("errands")
    scene.core:reaches("errands", "idle")
  end)
end)
