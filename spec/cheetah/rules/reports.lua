local assert = require("luassert")
local busted = require("busted")
local json = require("synapsys.json")
local samples = require("spec.cheetah.samples")

local it = busted.it
local ABSENT, report = samples.ABSENT, samples.report

local STREAM = "shop/state_reports"

local function browser(tabs)
  return { windows = { { id = 1, focused = true, tabs = tabs } } }
end

local function worker(processes)
  return { worker = { name = "shop", host = "web-1" }, processes = processes }
end

return function(subject)
  local send, history = subject.send, subject.history

  local function view(principal)
    return {
      state = subject.node:latest_state(principal or "alice", "shop"),
      contexts = subject.node:contexts(principal or "alice", "shop"),
      windows = subject.node:windows(principal or "alice", "shop"),
      history = history(STREAM, principal),
    }
  end

  local function refuses(text, field)
    local before = view()
    local receipt, code, problem = subject.node:ingest_state_report("alice", text)
    assert.is_nil(receipt, text)
    assert.equal("invalid_message", code)
    assert.equal(field, problem:sub(1, #field))
    assert.same(before, view())
  end

  it("projects the idle processes that a large worker only names", function()
    local state = {
      worker = { name = "shop" },
      processes = { { name = "a", type = "endless", state = "running" } },
      idle = { endless = { "b" }, progressive = { "c" } },
    }
    assert.equal("accepted", subject.send(samples.report(state)))
    assert.same({
      { id = "a", window_id = "shop", type = "endless", state = "running" },
      { id = "b", window_id = "shop", type = "endless", state = "idle" },
      { id = "c", window_id = "shop", type = "progressive", state = "idle" },
    }, subject.node:contexts("alice", "shop"))
    for _, idle in ipairs({ { endless = { "a" } }, { endless = { 7 } }, { endless = "b" } }) do
      state.idle = idle
      assert.equal("invalid_message", subject.send(samples.report(state)))
    end
  end)

  it("keeps a report that no adapter knows, for its principal alone", function()
    local text = report({ queues = { mail = 3 } })
    local receipt = subject.node:ingest_state_report("alice", text)
    assert.same({ status = "accepted", rpc_resolved_locally = false }, receipt)
    assert.same({ state = text, contexts = {}, windows = {}, history = { text } }, view())
    assert.same({ contexts = {}, windows = {}, history = {} }, view("bob"))
  end)

  it("accepts every trigger, and the optional fields", function()
    local triggers = "connect disconnect event config_change periodic command manual"
    for trigger in triggers:gmatch("%S+") do
      assert.equal("accepted", send(report({}, { trigger = trigger })))
    end
    local optional = {
      event_type = "tabs_changed",
      in_response_to = "c",
      trace_id = "t",
      context_epoch = ("e"):rep(128),
    }
    assert.equal("accepted", send(report({}, optional)))
  end)

  it("lets type be left out, but not be anything else", function()
    refuses(report({}, { type = "result" }), "type")
    refuses(report({}, { type = json.null }), "type")
    assert.truthy(subject.node:ingest_state_report("alice", report({}, { type = ABSENT })))
    assert.equal("accepted", send(report({}, { type = ABSENT })))
    assert.equal(2, #history(STREAM))
  end)

  local INVALID = {
    message_id = { ABSENT, "" },
    timestamp_ms = { ABSENT, 0 },
    client_id = { ABSENT, 7 },
    instance_id = { ABSENT, json.null },
    trigger = { ABSENT, "", "startup", json.null },
    state = { ABSENT, json.null, json.array(), "up" },
    event_type = { json.null, 7 },
    in_response_to = { json.null, false },
    trace_id = { json.null, {} },
    context_epoch = { json.null, "", 7, ("e"):rep(129) },
  }
  for field, values in pairs(INVALID) do
    it("checks " .. field, function()
      for _, value in ipairs(values) do
        refuses(report({}, { [field] = value }), field)
      end
    end)
  end

  it("projects a browser's windows and tabs", function()
    local tab = { id = 7, url = "https://example.com/", title = "Example", active = true }
    assert.equal("accepted", send(report(browser({ tab, { tab_id = "t8" } }))))
    assert.same({ { id = "1", focused = true } }, view().windows)
    assert.same({
      { id = "7", window_id = "1", url = tab.url, title = "Example", active = true },
      { id = "t8", window_id = "1" },
    }, view().contexts)
  end)

  it("projects a worker's processes", function()
    local sweep =
      { name = "sweep", type = "endless", state = "running", run_id = "9007199254740993" }
    assert.equal("accepted", send(report(worker({ sweep }))))
    assert.same({ { id = "shop", host = "web-1" } }, view().windows)
    assert.same({
      {
        id = "sweep",
        window_id = "shop",
        type = "endless",
        state = "running",
        run_id = sweep.run_id,
      },
    }, view().contexts)
  end)

  it("replaces the snapshot, and never patches it", function()
    send(report(browser({ { id = 1, title = "One" }, { id = 2 } })))
    send(report(browser({ { id = 1 } })))
    assert.same({ { id = "1", window_id = "1" } }, view().contexts)
    for _, state in ipairs({ { windows = json.array() }, {} }) do
      send(report(browser({ { id = 1 } })))
      local text = report(state)
      assert.equal("accepted", send(text))
      local now = view()
      assert.same({ text, {}, {} }, { now.state, now.contexts, now.windows })
    end
  end)

  it("does not go back to an old snapshot when its delivery is retried", function()
    local old = report(browser({ { id = 1 } }))
    send(old)
    send(report(browser({ { id = 2 } })))
    local before = view()
    assert.equal("duplicate", send(old))
    assert.same(before, view())
  end)

  it("keeps a context with its own client", function()
    send(report(browser({ { id = 1, title = "Mine" } })))
    send(report(browser({ { id = 1, title = "Theirs" } }), { client_id = "other" }))
    assert.equal("Mine", view().contexts[1].title)
  end)

  it("validates for the platform before it deduplicates or changes anything", function()
    local id = { message_id = "again" }
    send(report(browser({ { id = 1 } })))
    refuses(report({ windows = {} }, id), "state.windows must be an array")
    refuses(report({ windows = { 7 } }, id), "state.windows[0] must be an object")
    refuses(report({ windows = { {} } }, id), "state.windows[0].id is required")
    refuses(report(browser({ { id = 2 }, { id = 1.5 } }), id), "state.windows[0].tabs[1].id")
    refuses(report(browser({ { id = 2 }, { id = "2" } }), id), "state.windows[0].tabs[1].id")
    refuses(report(browser({ { id = 2, url = 7 } }), id), "state.windows[0].tabs[0].url")
    refuses(report(worker({}), id), "state.processes must be an array")
    refuses(report(worker({ { name = "a", type = "endless" } }), id), "state.processes[0].state")
    refuses(report({ worker = {}, processes = json.array() }, id), "state.worker.name")
    assert.equal("accepted", send(report(browser({ { id = 2 } }), id)))
    refuses(report({ windows = 7 }, id), "state.windows")
  end)
end
