local assert = require("luassert")
local busted = require("busted")
local post = require("spec.cheetah.post")
local samples = require("spec.cheetah.samples")

local it = busted.it
local event, response = samples.event, samples.response

return function(subject, store)
  local history = subject.history
  local host

  busted.before_each(function()
    host = store.serve()
  end)

  busted.after_each(function()
    host:close()
  end)

  local function answer(text, headers)
    local status, body = post(host.port, text, headers)
    return { status, body.code or body.status }
  end

  it("answers 202, then 200 for the retry", function()
    local text = response("result", "c", 1)
    local status, body, headers = post(host.port, text)
    assert.same({ 202, { status = "accepted", rpc_resolved_locally = false } }, { status, body })
    assert.equal("application/json", headers["content-type"])
    assert.same({ 200, "duplicate" }, answer(text))
    assert.same({ text }, history())
    assert.equal("", host:log())
  end)

  it("authenticates every request, and takes the principal from the token", function()
    local text = event()
    assert.same({ 202, "accepted" }, answer(text, { authorization = "bearer   bob-secret " }))
    local refused = { false, "Bearer", "Bearer wrong", "Basic bob-secret", "bob-secret" }
    for _, header in ipairs(refused) do
      local status, body, headers = post(host.port, event(), { authorization = header })
      assert.same({ 401, "unauthorized" }, { status, body.code })
      assert.equal("Bearer", headers["www-authenticate"])
    end
    assert.same({ text }, history("shop/jobs", "bob"))
    assert.same({}, history())
  end)

  it("keeps ordinary messages off every client's stream of state reports", function()
    for _, stream in ipairs({ "shop/state_reports", "another/state_reports" }) do
      assert.same({ 400, "invalid_message" }, answer(event({ stream_key = stream })))
      assert.same({}, history(stream))
    end
    assert.is_nil(subject.node:latest_state("alice", "shop"))
    assert.same({ 202, "accepted" }, answer(event({ stream_key = "shop/state_reports/runs" })))
  end)

  it("tells the families apart", function()
    local typed, untyped = samples.report({}), samples.report({}, { type = samples.ABSENT })
    for _, text in ipairs({ typed, untyped, event({ state = {} }) }) do
      assert.same({ 202, "accepted" }, answer(text))
    end
    assert.same({ typed, untyped }, history("shop/state_reports"))
    assert.equal(1, #history())
  end)

  it("maps each refusal to a status, a code and a text", function()
    local status, body = post(host.port, event({ client_id = "" }))
    assert.equal(400, status)
    assert.same(
      { status = "rejected", code = "invalid_message", message = "client_id must not be empty" },
      body
    )
    assert.same({ 400, "invalid_message" }, answer(""))
    assert.same({ 400, "immutable_context_ownership" }, answer('{"type":"ownership_change"}'))
    answer(response("progress", "c", 1))
    assert.same({ 409, "sequence_conflict" }, answer(response("result", "c", 1)))
    subject.node:register_runtime("alice", "shop", "second")
    assert.same({ 409, "stale_instance" }, answer(event()))
    assert.equal(405, (post(host.port, event(), nil, "PUT")))
    assert.equal(404, (post(host.port, event(), nil, "POST", "/elsewhere")))
  end)

  it("limits the body before parsing, and the message after", function()
    local text = event({ payload = { text = ("x"):rep(1000 * 1000) } }) .. (" "):rep(1000 * 1000)
    local chunked = { ["content-length"] = false, ["transfer-encoding"] = "chunked" }
    assert.same({ 202, "accepted" }, answer(text))
    assert.same({ 200, "duplicate" }, answer(text, chunked))
    assert.is_true(history()[1] == text)
    local large = event({ payload = { text = ("x"):rep(1024 * 1024) } })
    assert.same({ 413, "payload_too_large" }, answer(large))
    local unparsable = ("x"):rep(4 * 1024 * 1024 + 1)
    assert.same({ 413, "payload_too_large" }, answer(unparsable))
    assert.same({ 413, "payload_too_large" }, answer(unparsable, chunked))
  end)

  it("logs a refusal's context, but no credential and no body", function()
    answer(event(), { authorization = "Bearer wrong-secret" })
    answer("{ private" .. ("x"):rep(5000))
    answer(event({ message_id = "m\nforged" .. ("y"):rep(5000), payload = { "private" } }))
    local log = host:log()
    assert.matches("401 unauthorized", log)
    assert.matches('principal="alice" client_id="shop" message_id="m\\nforged', log, 1, true)
    assert.not_matches("secret", log)
    assert.not_matches("private", log)
    assert.is_true(#log < 2000)
  end)
end
