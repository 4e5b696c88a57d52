local Peer = require("spec.support.peer")
local Rig = require("spec.sdk.rig")
local cheetah = require("synapsys.cheetah")
local json = require("synapsys.json")

describe("a worker with returns", function()
  local node, client, rig, messages, reports, status

  local function start(name, body, run_id)
    rig.worker:progressive(name, body)
    rig:start()
    function rig.peer.meanwhile()
      rig.worker:step()
      node:serve()
    end
    rig:answer({ name, "running", 1, run_id })
  end

  local function terminal()
    return rig.peer:till("the terminal message", function()
      local last = messages[#messages]
      return last and last.kind ~= "progress" and last
    end)
  end

  local function reported(trigger, state)
    return rig.peer:till("a report of " .. state, function()
      local last = reports[#reports]
      return last and last.trigger == trigger and last.state.processes[1].state == state and last
    end)
  end

  before_each(function()
    messages, reports, status = {}, {}, 202
    node = Peer.new(function(request)
      local message = json.decode(request.body)
      table.insert(message.kind and messages or reports, message)
      request:respond(message.kind and status or 202)
    end)
    client = cheetah.client({
      url = node.url,
      client_id = "shop",
      logger = function(_, message)
        table.insert(rig.logged, message)
      end,
    })
    rig = Rig.new({ returns = client, host = "web-1" })
  end)
  after_each(function()
    Rig.close_all()
    client:close(0)
    node:close()
  end)

  it("sends a run's progress and result as one command", function()
    start("report", function(ctx)
      ctx:progress({ done = 1 })
      return { rows = 12 }
    end, "9223372036854775807")
    local result = terminal()
    assert.same(
      { "progress", 1, { done = 1 } },
      { messages[1].kind, messages[1].seq, messages[1].payload }
    )
    assert.same(
      { "result", 2, { rows = 12 }, "9223372036854775807", "shop/report" },
      { result.kind, result.seq, result.payload, result.refers_to.command_id, result.stream_key }
    )
  end)

  it("lets unsent progress give way to newer progress, and to the outcome", function()
    local held, answer, looped, returned = {}, node.handler, false, false
    function node.handler(request)
      if json.decode(request.body).kind == "progress" then
        held[#held + 1] = request
      else
        answer(request)
      end
    end
    start("import", function(ctx)
      for done = 1, 5000 do
        ctx:progress({ done = done })
      end
      looped = true
      while not held[2] do
        ctx:sleep(0.005)
      end
      ctx:progress({ done = 5001 })
      returned = true
      return { rows = 5001 }
    end, 1)
    answer(rig.peer:till("the first progress", function()
      return looped and held[1]
    end))
    rig.peer:till("the body to return", function()
      return returned
    end)
    rig:reaches("import", "idle", 1)
    answer(held[2])
    assert.same({ rows = 5001 }, terminal().payload)
    assert.same({ 1, 5000, 3 }, { messages[1].payload.done, messages[2].payload.done, #messages })
  end)

  it("closes the client from a body that has been stopped, and loses nothing", function()
    local own, closed = cheetah.client({ url = node.url, client_id = "own" }), nil
    start("loop", function(ctx)
      ctx:wait("1h")
      own:event("own/last-words")
      closed = own:close()
    end, 1)
    rig:reaches("loop", "running", 1)
    rig:answer({ "loop", "stopping", 2 })
    rig.peer:till("the body to close its client", function()
      return closed
    end)
    assert.equal(1, own:status().delivered)
    assert.error_matches(function()
      own:event("s")
    end, "is closed")
  end)

  it("wraps a result that is no object, and makes up an id if the run has none", function()
    start("list", function()
      return { 1, 2 }
    end)
    assert.same({ value = { 1, 2 } }, terminal().payload)
    assert.matches("^%x+$", terminal().refers_to.command_id)
  end)

  it("sends a failure as the error", function()
    start("boom", function()
      error("kaboom", 0)
    end, 1)
    assert.same({ code = "failed", message = "kaboom" }, terminal().payload)
  end)

  it("sends a stop as the error, with whatever the body still returned", function()
    start("loop", function(ctx)
      ctx:wait("1h")
      return 7
    end, 1)
    rig:reaches("loop", "running", 1)
    rig:answer({ "loop", "stopping", 2 })
    assert.equal("stopped", terminal().payload.code)
    assert.same({ reason = "stop", result = { value = 7 } }, terminal().payload.details)
  end)

  it("never fails a run over what cannot be sent", function()
    start("odd", function(ctx)
      ctx:progress({ percent = 0 / 0 })
      ctx:progress("half")
      return print
    end, 1)
    assert.equal("invalid_result_payload", terminal().payload.code)
    rig:reaches("odd", "idle", 1)
    assert.equal(1, rig:count_logged("could not report its progress: NaN"))
  end)

  it("logs a refusal when it comes", function()
    status = 409
    start("once", type, 1)
    rig:till_logged("Cheetah refused the result of command 1 with HTTP 409")
  end)

  it("lets siblings run while a body flushes", function()
    start("flush", function()
      client:event("s", {})
      return { flushed = client:flush() }
    end, 1)
    rig:reaches("flush", "idle", 1)
    rig.peer:till("the result", function()
      return messages[2]
    end)
    assert.same({ flushed = true }, messages[2].payload)
  end)

  it("reports the processes on connect, change and disconnect", function()
    local quit = false
    start("loop", function(ctx)
      while ctx:wait(0.005) do
        if quit then
          rig.worker:shutdown()
        end
      end
    end, 5)
    assert.same({
      worker = { name = "spec", host = "web-1" },
      processes = { { name = "loop", type = "progressive", state = "running", run_id = "5" } },
    }, reported("event", "running").state)
    assert.equal("connect", reports[1].trigger)
    rig:reaches("loop", "running", 1)
    quit = true
    reported("disconnect", "idle")
    rig:answer()
    rig:answer()
    rig.peer:till("the worker to close", function()
      return not rig.worker:step()
    end)
    assert.same({ 0, "shutdown" }, { client:status().queued, terminal().payload.details.reason })
  end)

  it("keeps the runs of a process named state_reports off the reports' stream", function()
    start("state_reports", type, 1)
    assert.equal("shop/state_reports/runs", terminal().stream_key)
  end)

  it("names all of 32,000 processes in a report that fits", function()
    for index = 2, 32000 do
      rig.worker:endless("tenant-" .. index .. "-nightly-sync", type)
    end
    start("last", type)
    local state = rig.peer:till("the first report", function()
      return reports[1]
    end).state
    assert.same({ 31999, { "last" } }, { #state.idle.endless, state.idle.progressive })
    assert.is_nil(state.omitted)
    assert.is_true(#node.requests[1].body <= 1024 * 1024)
  end)

  it("puts busy processes first when even the names do not fit, and counts the rest", function()
    client = cheetah.client({ url = node.url, client_id = "shop", max_message_bytes = 8192 })
    rig = Rig.new({ returns = client })
    for index = 1, 300 do
      rig.worker:endless(("n"):rep(50) .. index, type)
    end
    start("busy", Rig.until_stopped, 5)
    local state = rig.peer:till("a report of the change", function()
      return reports[2]
    end).state
    assert.same(
      { { name = "busy", type = "progressive", state = "running", run_id = "5" } },
      state.processes
    )
    assert.is_true(state.omitted > 0)
    assert.equal(300, #state.idle.endless + state.omitted)
  end)

  it("ends its shutdown on time while the node is down, and says what is left", function()
    status = 503
    start("once", type, 1)
    terminal()
    assert.is_true(rig.worker:shutdown("100ms"))
    assert.equal(1, rig:count_logged("not reached Cheetah"))
  end)
end)
