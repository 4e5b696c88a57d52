local http = require("synapsys.cheetah.node.http")
local node = require("synapsys.cheetah.node")
local samples = require("spec.cheetah.samples")

local function in_memory(options)
  options = options or {}
  options.sqlite = ":memory:"
  return assert(node.new(options))
end

local function misuse(pattern, action, ...)
  local done, problem = pcall(action, ...)
  assert.is_false(done)
  assert.matches("^%[Synapsys%] .*" .. pattern, problem)
end

describe("a node", function()
  it("raises on options that cannot work", function()
    misuse("needs one store", node.new)
    misuse("needs one store", node.new, { sqlite = "a.db", redis = "redis://localhost" })
    misuse("sqlite .* must be a non%-empty string", node.new, { sqlite = true })
    misuse("only under OpenResty", node.new, { redis = "redis://localhost" })
    misuse("no option 'max_bytes'", in_memory, { max_bytes = 1 })
    misuse("max_message_bytes .* must be a whole number", in_memory, { max_message_bytes = "1m" })
    misuse("adapters .* must be a list", in_memory, { adapters = { {} } })
    misuse("retention .* must be a table", in_memory, { retention = "1h" })
    misuse("max_age .* must", in_memory, { retention = { max_age = "soon" } })
    misuse("max_age .* must", in_memory, { retention = { max_age = 0 } })
    misuse("twice", in_memory, { retention = { identities = "1h" } })
    misuse("twice", in_memory, { retention = { identities = "1h", max_age = "2h" } })
  end)

  it("tells on_accepted of each new message as it was stored, and answers 202 anyway", function()
    local told, logged, text = {}, {}, samples.event()
    local handle = http.handler(in_memory(), {
      tokens = { secret = "alice" },
      log = function(line)
        logged[#logged + 1] = line
      end,
      on_accepted = function(...)
        told[#told + 1] = { ... }
        error("a fault", 0)
      end,
    })
    local headers = { authorization = "Bearer secret" }
    local request = { method = "POST", headers = headers, body = "\239\187\191" .. text }
    assert.same({ 202, 200 }, { handle(request), (handle(request)) })
    assert.same({ { text, "alice" } }, told)
    assert.same({ '[Synapsys] on_accepted failed: "a fault"' }, logged)
  end)

  it("raises on calls that cannot work", function()
    local returns = in_memory()
    misuse("principal must be", returns.ingest_message, returns, nil, samples.event())
    misuse("must be JSON text", returns.ingest_message, returns, "alice", {})
    misuse("instance_id must be", returns.register_runtime, returns, "alice", "shop")
    misuse("last alone", returns.history, returns, "alice", "s", { last = 1, limit = 1 })
    misuse("the timeout", returns.wait, returns, "alice", "c", "30")
    returns:close()
    returns:close()
    misuse("closed", returns.history, returns, "alice", "s")
  end)

  it("projects with the adapters that it is given", function()
    local queues = {
      matches = function(report)
        return report.state.queue ~= nil
      end,
      project = function(report)
        if report.state.queue == "" then
          return nil, "state.queue must not be empty"
        end
        return { contexts = { { id = report.state.queue } } }
      end,
    }
    local returns = in_memory({ adapters = { queues } })
    assert.truthy(returns:ingest("alice", samples.report({ windows = 3 })))
    assert.truthy(returns:ingest("alice", samples.report({ queue = "mail" })))
    assert.same(
      { nil, "invalid_message", "state.queue must not be empty" },
      { returns:ingest_state_report("alice", samples.report({ queue = "" })) }
    )
    assert.same({ { id = "mail" } }, returns:contexts("alice", "shop"))
  end)

  it("ends a page of large messages early, and goes on from there", function()
    local returns = in_memory()
    for _ = 1, 60 do
      assert(returns:ingest("alice", samples.event() .. (" "):rep(400 * 1000)))
    end
    local first, cursor = returns:history("alice", "shop/jobs")
    assert.is_true(#first < 60)
    assert.equal(60, #first + #returns:history("alice", "shop/jobs", { after = cursor }))
  end)
end)

describe("the HTTP mapping", function()
  local function request(authorization)
    local headers = { authorization = authorization, ["x-tenant"] = "alice" }
    return { method = "POST", path = "/cheetah/returns", headers = headers, body = samples.event() }
  end

  it("cannot be made without a way to authenticate", function()
    misuse("either tokens or authenticate", http.handler, in_memory(), {})
    misuse("each token must", http.handler, in_memory(), { tokens = { "secret" } })
    misuse("each token must", http.handler, in_memory(), { tokens = { [""] = "alice" } })
    misuse("needs a node", http.handler, nil, { tokens = {} })
  end)

  it("reads a token that was saved with a line ending", function()
    local handle = http.handler(in_memory(), { tokens = { ["secret\r\n"] = "alice" } })
    assert.equal(202, (handle(request("Bearer secret"))))
  end)

  it("gives authenticate the token, empty if there is none, and the request", function()
    local returns, tokens = in_memory(), {}
    local handle = http.handler(returns, {
      authenticate = function(token, seen)
        tokens[#tokens + 1] = token
        return seen.headers["x-tenant"]
      end,
    })
    handle(request("Bearer secret"))
    handle(request(nil))
    assert.same({ "secret", "" }, tokens)
    assert.equal(2, #returns:history("alice", "shop/jobs"))
  end)

  it("answers 500 when authenticate raises, and keeps the token out of the log", function()
    local logged
    local handle = http.handler(in_memory(), {
      authenticate = function(token)
        error("no answer about " .. token, 0)
      end,
      log = function(line, level)
        logged = level .. " " .. line
      end,
    })
    local status, body = handle(request("Bearer se-cr%et"))
    assert.equal(500, status)
    assert.not_matches("no answer", body)
    assert.matches('^error .* "no answer about %[token%]"$', logged)
  end)

  it("takes another route and body limit", function()
    local options = { tokens = { secret = "alice" }, path = "/in", max_body = 10, log = type }
    local handle, moved = http.handler(in_memory(), options), request("Bearer secret")
    assert.equal(404, (handle(moved)))
    moved.path = "/in"
    assert.equal(413, (handle(moved)))
  end)
end)
