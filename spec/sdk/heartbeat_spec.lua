local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")
local synapsys = require("synapsys")
local system = require("spec.support.system")

local START = '{"processes":[{"name":"idle","desiredState":"running","desiredToken":1,"runId":7}]}'

local function writes(count, text)
  return function(ctx)
    for i = 1, count do
      ctx:log("debug", i .. (text or ""))
    end
  end
end

local function messages_of(beat)
  local messages = {}
  for index, line in ipairs(beat.logs) do
    messages[index] = line.message
  end
  return messages
end

describe("heartbeats", function()
  after_each(Rig.close_all)

  it("begin at once, after a probe with no credential, and name every process", function()
    local rig = Rig.core()
    rig.worker = synapsys.new({
      core_url = rig.peer.url .. "/ops/",
      core_token = Rig.TOKEN,
      worker_name = 'shop "1"',
      host = "web-1",
      heartbeat_interval = "1h",
      log_level = "silent",
    })
    rig.worker:endless("a", print):progressive("b", print)
    local beat = rig:start()
    local probe = rig.peer.requests[1]
    assert.same({ "GET", "/ops/api/health" }, { probe.method, probe.path })
    assert.is_nil(probe.headers.authorization)
    assert.equal("/ops/api/v1/workers/heartbeat", beat.request.path)
    assert.equal("Bearer " .. Rig.TOKEN, beat.request.headers.authorization)
    assert.equal("application/json", beat.request.headers["content-type"])
    assert.equal(
      '{"workerName":"shop \\"1\\"","framework":"lua","host":"web-1","heartbeatInterval":3600,'
        .. '"processes":[{"name":"a","type":"endless","currentState":"idle","ackToken":0},'
        .. '{"name":"b","type":"progressive","currentState":"idle","ackToken":0}],"logs":[]}',
      beat.request.body
    )
  end)

  it("never overlap, and keep a fixed delay on one connection after a slow reply", function()
    local rig = Rig.new({ eager_heartbeats = false })
    rig.worker:progressive("a", writes(1))
    local first = rig:start()
    local slow_until = native.now() + 1.3
    rig.peer:till("an interval to pass", function()
      return native.now() > slow_until
    end)
    assert.equal(2, #rig.peer.requests)
    local answered_at = native.now()
    rig:answer({ "a", "running", 1, 1 })
    assert.equal(first.request.connection, rig:beat().request.connection)
    assert.is_true(native.now() - answered_at >= 1)
  end)

  it("lose no line and acknowledge nothing when they fail, in any way", function()
    local faults = {
      { 500, START },
      { 401, "bad token " .. Rig.TOKEN },
      { 307, START, { "Location: /elsewhere" } },
      { 200, "" },
      { 204, "" },
      { 200, "<html>" },
      { 200, START:sub(1, -3) },
      { 200, START .. "x" },
      { 200, "[]" },
      { 200, '{"processes":{}}' },
      { 200, '{"processes":[' .. ("["):rep(1000) .. ("]"):rep(1000) .. "]}" },
      { 200, START .. (" "):rep(33 * 2 ^ 20) },
    }
    local rigs = {}
    for index in ipairs(faults) do
      rigs[index] = Rig.new()
      rigs[index].worker:progressive("talk", writes(3)):progressive("idle", print)
      rigs[index]:start()
      rigs[index]:answer({ "talk", "running", 1, 5 })
      rigs[index].peer:till("the run", function()
        return rigs[index].worker:status().lines_queued == 3
      end)
    end
    for index, fault in ipairs(faults) do
      rigs[index]:reaches("talk", "idle", 1)
      rigs[index]:respond(fault[1], fault[2], fault[3])
    end
    for _, rig in ipairs(rigs) do
      assert.same({ "1", "2", "3" }, messages_of(rig:beat()))
      assert.same({ state = "idle", ack = "0" }, rig:beat().of.idle)
      assert.equal("/api/v1/workers/heartbeat", rig:beat().request.path)
      assert.equal("disconnected", rig.worker:status().connection)
      rig:till_logged("heartbeat failed")
      assert.equal(0, rig:count_logged(Rig.TOKEN))
    end
    assert.matches("larger than 33554432 bytes", rigs[#rigs].worker:status().last_error)
  end)

  it("report an outage once for each cause, then the recovery, and are otherwise silent", function()
    local rig = Rig.new()
    rig:start()
    assert.matches("worker 'spec' started", table.remove(rig.logged))
    for _, status in ipairs({ 503, 503, 401 }) do
      rig:respond(status)
    end
    rig:answer()
    rig:till_logged("restored")
    assert.same({
      "[Synapsys] heartbeat failed (HTTP 503); jobs go on, and each beat tries again",
      "[Synapsys] heartbeat failed (HTTP 401: the token was refused); jobs go on, and each beat "
        .. "tries again",
      "[Synapsys] connection to Core restored",
    }, rig.logged)
    assert.equal("connected", rig.worker:status().connection)
  end)

  it("give up on a hung Core after request_timeout", function()
    local rig = Rig.new({ request_timeout = "200ms" })
    assert(rig.worker:start())
    rig.peer:till("the timeout", function()
      return (rig.worker:status().last_error or ""):find("^timeout")
    end)
  end)

  it("go on, and carry out stops, while a body holds the VM", function()
    local rig = Rig.core()
    rig:launch([[
      worker:progressive("spin", function(ctx) repeat until ctx:stopping() end)
      worker:progressive("next", function() end)
      worker:run()
    ]])
    rig:answer({ "spin", "running", 1, 5 })
    rig:reaches("spin", "running", 1)
    repeat
      rig:answer({ "next", "running", 1, 6 })
    until #rig:beat().logs > 0
    assert.matches("^%[Synapsys%] 'spin' has kept Lua busy", rig:messages(5)[1])
    rig.child:prints("'spin' has kept Lua busy")
    rig:answer({ "spin", "stopping", 2 }, { "next", "running", 1, 6 })
    rig:reaches("next", "idle", 1)
    rig:reaches("spin", "idle", 2)
  end)

  it("carry at most log_batch_bytes, shared fairly between runs", function()
    local rig = Rig.new({ log_batch_bytes = 900000 })
    rig.worker:progressive("wide", writes(300, ("\1"):rep(1000))):progressive("few", writes(3))
    rig:start()
    rig:answer({ "wide", "running", 1, 1 }, { "few", "running", 1, 2 })
    rig:reaches("few", "idle", 1)
    assert.same({ "1", "2", "3" }, rig:messages(2))
    rig:till("every line", function(beat)
      assert.is_true(#beat.request.body <= 900000)
      return #rig:messages(1) == 300
    end)
    assert.equal("300" .. ("\1"):rep(1000), rig:messages(1)[300])
  end)

  it("drop and count a single line that Core's proxy will never take", function()
    local rig = Rig.new()
    rig.worker:progressive("talk", function(ctx)
      ctx:log("info", ("x"):rep(9000) .. "\nsmall")
    end)
    rig:start()
    rig:answer({ "talk", "running", 1, 1 })
    repeat
      if #rig:beat().request.body > 5000 then
        rig:respond(413)
      else
        rig:answer()
      end
    until #rig:messages(1) == 2
    local messages = rig:messages(1)
    table.sort(messages)
    assert.same({ "[Synapsys] dropped 1 log line that could not be delivered", "small" }, messages)
    assert.equal(1, rig.worker:status().lines_dropped)
  end)

  it("keep the newest lines of an overflow, and say how many went", function()
    local rig = Rig.new({ log_queue_bytes = 65536 })
    rig.worker:progressive("flood", writes(20000))
    rig:start()
    rig:answer({ "flood", "running", 1, 1 })
    rig:till("the last line", function()
      local messages = rig:messages(1)
      return messages[#messages] == "20000"
    end)
    local accounted, dropped = 0, 0
    for _, message in ipairs(rig:messages(1)) do
      local count = tonumber(message:match("dropped (%d+) log lines"))
      accounted, dropped = accounted + (count or 1), dropped + (count or 0)
    end
    assert.equal(20000, accounted)
    assert.is_true(dropped > 0)
    assert.equal(dropped, rig.worker:status().lines_dropped)
  end)

  it("carry no output of any kind with capture_console off", function()
    local original_print, rig = print, Rig.new({ capture_console = "off" })
    rig.worker:progressive("boom", function(ctx)
      ctx:log("error", "secret")
      error("secret")
    end)
    rig:start()
    assert.equal(original_print, print)
    rig:answer({ "boom", "running", 1, 1 })
    rig:reaches("boom", "failed", 1)
    assert.same({}, rig:messages(1))
    assert.equal(2, rig:count_logged("secret"))
  end)

  describe("with fail_fast", function()
    it("never begin while Core is down, and the start can be tried again", function()
      local worker = synapsys.new({
        core_url = "http://127.0.0.1:" .. system.free_port(),
        worker_name = "spec",
        fail_fast = true,
      })
      for _ = 1, 2 do
        local started, problem = worker:start()
        assert.is_nil(started)
        assert.matches("^%[Synapsys%] Core is not available %(connection refused", problem)
      end
      assert.equal("not_started", worker:status().connection)
    end)

    it("begin only if the probe passes", function()
      local unhealthy, healthy = Rig.core(), Rig.core()
      unhealthy.health = 503
      for _, rig in ipairs({ unhealthy, healthy }) do
        rig:launch("assert(worker:run())", { fail_fast = "yes" })
      end
      assert.same({ 1, {} }, { unhealthy:till_exit() })
      assert.matches("HTTP 503", unhealthy.child:stderr())
      assert.equal("spec", healthy:beat().workerName)
    end)

    it("never begin if the path is wrong, and Core answers with its console", function()
      local rig = Rig.core()
      function rig.peer.handler(request)
        request:respond(200, "\n<!doctype html><title>Synapsys</title>")
      end
      rig:launch("assert(worker:run())", { fail_fast = "yes" })
      assert.equal(1, (rig:till_exit()))
      assert.matches("web page.*check the path in core_url", rig.child:stderr())
      assert.equal(1, #rig.peer.requests)
    end)

    it("go on only if Core takes the first one", function()
      for expected, reply in pairs({
        ["the token was refused"] = { 401, "unauthorized" },
        ["check the path in core_url"] = { 200, "<html>" },
      }) do
        local rig = Rig.core()
        rig:launch("assert(worker:start())", { fail_fast = "yes" })
        rig:respond(reply[1], reply[2])
        assert.same({ 1, {} }, { rig:till_exit() })
        assert.matches(expected .. ".*fail_fast is set", rig.child:stderr())
        assert.not_matches("jobs go on", rig.child:stderr())
      end
    end)

    it("carry out a command in the first reply", function()
      local rig = Rig.core()
      rig:launch('worker:progressive("job", type):run()', { fail_fast = "yes" })
      rig:answer({ "job", "running", 1, 1 })
      rig:reaches("job", "idle", 1)
    end)
  end)
end)
