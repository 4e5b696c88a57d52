local Peer = require("spec.support.peer")
local cheetah = require("synapsys.cheetah")
local json = require("synapsys.json")
local native = require("synapsys.native")

local TOKEN = "cheetah_secret_9a"

describe("the Cheetah client", function()
  local node, client, refusals

  local function connect(options)
    options = options or {}
    options.url, options.token, options.client_id = node.url .. "/returns", TOKEN, "shop"
    function options.logger() end
    function options.on_error(message, refusal)
      refusals[#refusals + 1] = { message, refusal }
    end
    client = cheetah.client(options)
    return client
  end

  local function accept()
    local request = node:next()
    request:respond(202, "{}")
    return json.decode(request.body), request
  end

  local function drained()
    node:till("the queue to empty", function()
      return client:status().queued == 0
    end)
  end

  before_each(function()
    node, refusals = Peer.new(), {}
    connect()
  end)
  after_each(function()
    client:close(0)
    node:close()
  end)

  it("sends a command's replies in order, numbered from one", function()
    local reply = client:command("cmd-1", "shop/jobs")
    assert(reply:progress({ done = 3 }))
    assert(reply:progress(json.null))
    assert(reply:result())
    local first, request = accept()
    assert.same({ "POST", "/returns" }, { request.method, request.path })
    assert.equal("Bearer " .. TOKEN, request.headers.authorization)
    assert.near(os.time() * 1000, first.timestamp_ms, 60000)
    assert.same({
      message_id = first.message_id,
      timestamp_ms = first.timestamp_ms,
      client_id = "shop",
      instance_id = client.instance_id,
      stream_key = "shop/jobs",
      kind = "progress",
      refers_to = { command_id = "cmd-1" },
      seq = 1,
      payload = { done = 3 },
    }, first)
    local second, third = accept(), accept()
    assert.same({ 2, json.null }, { second.seq, second.payload })
    assert.same({ 3, "result" }, { third.seq, third.kind, third.payload })
    assert.are_not.equal(second.message_id, third.message_id)
    assert.is_true(client:flush())
  end)

  it("sends errors, events, telemetry and state reports", function()
    client:command("c", "s"):error("busy", "try later \255", { after = 5 })
    assert.same(
      { code = "busy", message = "try later \u{FFFD}", details = { after = 5 } },
      accept().payload
    )
    client:event(
      "s",
      { name = "sale", id = json.number("18446744073709551616"), tags = json.array() }
    )
    local event, request = accept()
    assert.same({ "event" }, { event.kind, event.seq, event.refers_to })
    assert.matches('"id":18446744073709551616[,}]', request.body)
    assert.matches('"tags":%[%]', request.body)
    client:telemetry("s", {})
    assert.equal("telemetry", accept().kind)
    client:report("periodic", { queues = {} }, { context_epoch = "e1" })
    local report = accept()
    assert.same(
      { "state_report", "periodic", "e1", { queues = {} } },
      { report.type, report.trigger, report.context_epoch, report.state, report.kind }
    )
  end)

  it("masks credentials in all that it sends, and changes nothing else", function()
    local other = cheetah.client({ url = node.url, client_id = "other", token = "progress" })
    local leak = { env = { "T=" .. TOKEN, json.null, false }, [TOKEN] = json.array() }
    local clean = { env = { "T=[token]", json.null, false }, ["[token]"] = {} }
    client:command("c", "s"):progress(leak)
    local message, request = accept()
    assert.same({ "progress", clean }, { message.kind, message.payload })
    assert.matches('"[token]":[]', request.body, 1, true)
    client:command("c", "s"):result(leak)
    assert.same(clean, accept().payload)
    client:report("manual", leak)
    assert.same(clean, accept().state)
    local filler = ("x"):rep(16384 - #TOKEN + 1)
    client:command("c", "s"):error("failed", filler .. TOKEN, leak)
    assert.same(
      { code = "failed", message = filler .. "[token]", details = clean },
      accept().payload
    )
    assert.equal("T=" .. TOKEN, leak.env[1])
    other:close()
  end)

  it("gives each client an instance id of its own, unless it is told one", function()
    assert.are_not.equal(client.instance_id, connect().instance_id)
    assert.equal("runtime-1", connect({ instance_id = "runtime-1" }).instance_id)
  end)

  it("retries with the same bytes, and never reruns the handler", function()
    local calls, payload = 0, { rows = 12 }
    client:command("c", "s"):run(function()
      calls = calls + 1
      return payload
    end)
    payload.rows = 13
    node:next():hang_up()
    for _, status in ipairs({ 408, 429, 503 }) do
      node:next():respond(status)
    end
    assert.same({ rows = 12 }, accept().payload)
    for _, request in ipairs(node.requests) do
      assert.equal(node.requests[1].body, request.body)
    end
    assert.is_true(client:flush())
    assert.same({ 1, {} }, { calls, refusals })
  end)

  it("waits as long as Retry-After says, while other streams go on", function()
    client:event("a", {})
    local first = node:next()
    local told_at = native.now()
    first:respond(429, "", { "Retry-After: 1" })
    client:event("b", {})
    local arrivals = {}
    for _ = 1, 2 do
      local stream = accept().stream_key
      arrivals[stream] = native.now()
    end
    assert.is_true(arrivals.a - told_at >= 1)
    assert.is_true(arrivals.b < arrivals.a)
  end)

  it("tells on_error and flush of a final refusal, and goes on", function()
    client:command("cmd-1", "s"):result({})
    client:event("s", {})
    node:next():respond(409, '{"code":"stale_instance","message":"replaced ' .. TOKEN .. '"}')
    accept()
    local expected = "[Synapsys] Cheetah refused the result of command cmd-1 with HTTP 409 "
      .. "stale_instance: replaced [token]"
    assert.same({ nil, expected }, { client:flush() })
    local refusal = refusals[1][2]
    assert.same(
      { 1, expected, 409, "stale_instance", "cmd-1", node.requests[1].body },
      { #refusals, refusals[1][1], refusal.status, refusal.code, refusal.command_id, refusal.text }
    )
    assert.is_true(client:flush())
    assert.same({ queued = 0, delivered = 1, dropped = 0, refused = 1 }, client:status())
  end)

  for name, answer in pairs({
    ["a redirect, which it does not follow"] = { 307, "", { "Location: /elsewhere" } },
    ["a gateway's 404"] = { 404, "no route" },
    ["a token that is not known yet"] = { 401, '{"status":"rejected","code":"unauthorized"}' },
    ["a gateway's 400"] = { 400, "<html>plain HTTP was sent to an HTTPS port</html>" },
    ["a web page with status 200"] = { 200, "\n<!doctype html>" },
  }) do
    it("keeps a message through " .. name, function()
      client:command("c", "s"):result({ rows = 12 })
      node:next():respond(answer[1], answer[2], answer[3])
      local retry = node:next()
      assert.matches("HTTP " .. answer[1], client:status().last_error)
      assert.same({ "/returns", node.requests[1].body }, { retry.path, retry.body })
      retry:respond(202)
      assert.is_true(client:flush())
      assert.same({ queued = 0, delivered = 1, dropped = 0, refused = 0 }, client:status())
    end)
  end

  it("takes a verdict on the message itself as final", function()
    for status, body in pairs({ [400] = "{}", [409] = "", [413] = "<html>", [422] = "bad" }) do
      client:event("s", {})
      node:next():respond(status, body)
      assert.matches("refused the event with HTTP " .. status, select(2, client:flush()))
    end
    assert.equal(4, #node.requests)
  end)

  it("delivers every other stream past messages that always fail or hang", function()
    local delivered, retries, tried = 0, 0, {}
    function node.handler(request)
      local message = json.decode(request.body)
      if not message.payload then
        delivered = delivered + 1
        request:respond(202)
      elseif tried[message.stream_key] then
        retries = retries + 1 -- and no answer
      else
        tried[message.stream_key] = true
        request:respond(500)
      end
    end
    connect({ request_timeout = "1m" })
    for stream = 1, 8 do
      client:event("bad" .. stream, { poison = true })
      client:event("bad" .. stream)
    end
    node:till("retries to hang", function()
      return retries >= 3
    end)
    for stream = 1, 50 do
      client:event("good" .. stream)
    end
    node:till("the other streams", function()
      return client:status().delivered == 50
    end)
    assert.same({ 50, 16 }, { delivered, client:status().queued })
  end)

  it("moves an outcome whose position is taken, once", function()
    local CONFLICT, sent = '{"code":"sequence_conflict"}', {}
    function node.handler(request)
      local message = json.decode(request.body)
      sent[#sent + 1] = message
      local free = message.seq > 1 and message.kind == "result"
      request:respond(free and 202 or 409, free and "" or CONFLICT)
    end
    client:command("c", "s"):result({ id = json.number("18446744073709551616") })
    node:till("the result", function()
      return client:status().delivered == 1
    end)
    assert.are_not.equal(sent[1].message_id, sent[2].message_id)
    assert.same({ "c", sent[1].payload }, { sent[2].refers_to.command_id, sent[2].payload })
    assert.is_true(client:flush())
    client:command("d", "s"):error("failed", "it broke")
    node:till("the refusal", function()
      return client:status().refused == 1
    end)
    assert.same({ 4, "sequence_conflict" }, { #sent, refusals[1][2].code })
  end)

  it("says what is undelivered when a flush or a close runs out of time", function()
    client:event("s", {})
    node:next():respond(503)
    node:next()
    local expected = { nil, "[Synapsys] 1 message has not reached Cheetah (HTTP 503)" }
    assert.same(expected, { client:flush("10ms") })
    assert.same(expected, { client:close(0) })
    assert.is_true(client:close())
    assert.error_matches(function()
      client:event("s", {})
    end, "is closed")
  end)

  it("turns each outcome of a handler into the terminal message", function()
    for _, case in ipairs({
      {
        function()
          return { 1, 2 }
        end,
        "invalid_result_payload",
        "not an array",
      },
      {
        function()
          return json.array()
        end,
        "invalid_result_payload",
        "not an array",
      },
      {
        function()
          return 12
        end,
        "invalid_result_payload",
        "not a number",
      },
      {
        function()
          return false
        end,
        "invalid_result_payload",
        "not a boolean",
      },
      {
        function()
          return { f = print }
        end,
        "invalid_result_payload",
        "at payload.f",
      },
      {
        function()
          return { s = ("x"):rep(2 ^ 20) }
        end,
        "invalid_result_payload",
        "size limit",
      },
      {
        function()
          error("kaboom")
        end,
        "failed",
        "kaboom",
      },
      {
        function()
          return nil, "no rows"
        end,
        "failed",
        "^no rows$",
      },
      {
        function()
          error({ code = "busy", message = "later", details = { print } })
        end,
        "busy",
        "later",
      },
    }) do
      assert(client:command("c", "s"):run(case[1]))
      local message = accept()
      assert.same({ "error", 1, case[2] }, { message.kind, message.seq, message.payload.code })
      assert.matches(case[3], message.payload.message)
    end
    client:command("c", "s"):run(function(rows)
      return { rows = rows }
    end, 7)
    assert.same({ rows = 7 }, accept().payload)
  end)

  it("lets the oldest progress give way in a full queue, and never a result", function()
    local reply = connect({ queue_bytes = 4096 }):command("c", "s")
    client:event("s", {})
    local held = node:next()
    for done = 1, 100 do
      assert(reply:progress({ done = done }))
    end
    assert(reply:result({}))
    local late, queued, problem = nil, true, nil
    while queued do
      late = client:command("late", "s")
      queued, problem = late:result({ padding = ("x"):rep(1500) })
    end
    assert.equal("[Synapsys] the result was not sent: the queue is full", problem)
    held:respond(202)
    local sequence = {}
    function node.handler(request)
      local message = json.decode(request.body)
      sequence[#sequence + 1] = message.refers_to.command_id == "c" and message.seq or nil
      request:respond(202)
    end
    drained()
    assert.same({ 100, 101 }, { sequence[#sequence - 1], sequence[#sequence] })
    assert.equal(101, #sequence + client:status().dropped)
    assert.is_true(late:result({}))
  end)

  it("raises for each misuse, and sends nothing", function()
    local ended, open = client:command("c", "s"), client:command("d", "s")
    ended:result()
    for expected, misuse in pairs({
      ["already has its result"] = function()
        ended:error("a", "b")
      end,
      ["already has its result or error"] = function()
        ended:progress({})
      end,
      ["not an array"] = function()
        open:result({ 1 })
      end,
      ["not a string"] = function()
        client:event("s", "sale")
      end,
      ["NaN"] = function()
        open:progress({ percent = 0 / 0 })
      end,
      ["neither of them blank"] = function()
        open:error("", "b")
      end,
      ["details must be"] = function()
        open:error("a", "b", { 1 })
      end,
      ["command id must be"] = function()
        client:command(7, "s")
      end,
      ["stream must be"] = function()
        client:command("c", "")
      end,
      ["trigger must be one of"] = function()
        client:report("boot", {})
      end,
      ["state must be"] = function()
        client:report("manual", { 1 })
      end,
      ["1 to 128 bytes"] = function()
        client:report("manual", {}, { context_epoch = ("e"):rep(129) })
      end,
      ["needs the option client_id"] = function()
        cheetah.client({ url = node.url })
      end,
      ["token .* line breaks"] = function()
        cheetah.client({ url = node.url, token = "a\r\nb" })
      end,
    }) do
      assert.error_matches(misuse, "^%[Synapsys%] .*" .. expected)
    end
    open:result()
    assert.same({ 1, 1 }, { accept().seq, accept().seq })
  end)
end)
