local Gateway = require("spec.faults.support.gateway")
local Scene = require("spec.faults.support.scene")
local json = require("synapsys.json")
local wait = require("spec.support.wait")

describe("a Cheetah client", function()
  local scene, keys = Scene.for_each_spec()
  local ca_file, own = keys.private_ca.certificate, keys.private
  local demanding = { certificate = own.certificate, key = own.key, client_ca = ca_file }
  local STREAMS, EACH = 8, 3
  local host, node

  before_each(function()
    host, node = scene:add_host(), scene:own(Gateway.start({ tls = own }))
  end)

  local function send_all(options)
    options = options or {}
    options.url, options.ca_file, options.token = node:url("core.test"), ca_file, Scene.TOKEN
    host:call("cheetah", options)
    for number = 1, EACH do
      for stream = 1, STREAMS do
        host:call("send", "stream" .. stream, number)
      end
    end
  end

  local function outage(cause)
    return "warn %[Synapsys%] delivery to Cheetah failed %(" .. cause
  end

  local function reports(cause)
    wait.till("the client to report " .. cause, function()
      local last_error = host:call("cheetah_status").last_error or ""
      return last_error:find(cause) and host:log():find(outage(""))
    end)
  end

  -- `cause` is that of the outage that has just ended, if there was one.
  local function delivers_all_in_order(cause)
    assert.is_true(host:call("flush", 30).ok)
    local latest, requests = {}, node:requests({ fault = "none" })
    assert.equal(STREAMS * EACH, #requests)
    for _, request in ipairs(requests) do
      local message = json.decode(request.body)
      assert.equal((latest[message.stream_key] or 0) + 1, message.payload.number)
      latest[message.stream_key] = message.payload.number
    end
    if cause then
      host:logged_only(outage(cause), "^info %[Synapsys%] delivery to Cheetah restored$")
    else
      host:logged_only()
    end
    host:exits(true)
  end

  for name, case in pairs({
    ["an expired certificate"] = { { tls = keys.expired }, "TLS failure.*expired" },
    ["a certificate for another name"] = { { tls = keys.misnamed }, "TLS failure.*subject name" },
    ["an authority outside ca_file"] = { { tls = keys.public }, "TLS failure.*issuer" },
    ["a demand for its certificate"] = { { tls = demanding }, "TLS failure.*certificate required" },
    ["refused connections"] = { { refuse = true }, "connection refused" },
    ["resets"] = { { fault = "reset" }, "network failure" },
  }) do
    it("keeps its messages through " .. name .. ", and says why they wait", function()
      node:set(case[1])
      send_all()
      reports(case[2])
      local problem = host:keeps_budget("flush").problem
      assert.matches("24 messages have not reached Cheetah %(" .. case[2], problem)
      node:set({})
      delivers_all_in_order(case[2])
    end)
  end

  it("presents its certificate", function()
    node:set({ tls = demanding })
    send_all({ client_cert = keys.client.certificate, client_key = keys.client.key })
    delivers_all_in_order()
  end)

  it("logs an outage by itself when it carries a worker's returns", function()
    node:set({ tls = keys.expired })
    host:call("cheetah", { url = node:url(), ca_file = ca_file })
    scene:serve()
    scene:work({ returns = true })
    host:logs(outage("TLS failure.*expired"))
    node:set({})
    host:logs("restored")
    host:logged_only("expired", "restored")
    node:set({ mute = true, drop = true })
    host:shuts_down()
  end)

  it("starts few threads while lookups hang, and delivers afterwards", function()
    host.shim:dns("hangs")
    send_all({ connect_timeout = 1 })
    reports("DNS failure.*earlier lookups")
    host:has_few_threads(2, 7)
    host.shim:dns("works")
    delivers_all_in_order("DNS failure")
  end)

  it("closes on time during a hung lookup, and says what is lost", function()
    host.shim:dns("hangs")
    send_all()
    assert.matches("24 messages have not reached", host:keeps_budget("close_cheetah").problem)
    host:exits(true)
  end)

  it("does not hold up lua_close during a stalled handshake, and says what is lost", function()
    node:set({ mute = true })
    send_all()
    host:exits(true)
    host:logged_only("ended with undelivered messages")
  end)
end)
