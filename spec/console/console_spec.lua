local Browser = require("spec.console.browser")
local Child = require("spec.support.child")
local Dev = require("spec.server.dev_server")
local beats = require("spec.server.beats")
local client = require("spec.support.http_client")
local json = require("synapsys.json")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local KEYS, report, line = Browser.KEYS, beats.report, beats.line
local SCREENSHOTS = system.root .. "/build/screenshots/"

describe("the console", function()
  local browser, dev, core

  local function open(options)
    dev = Dev.start(options or {})
    core = dev.core
    browser:open(core.url)
  end

  local function running()
    core:beat({ report("idle", 0) })
    local run = core:start("sweep")
    core:beat({ report("running", 1, run) })
    return run
  end

  local function send_return(run, seq, kind, payload)
    client.json("POST", core.url .. "/cheetah/returns", {
      message_id = run .. "-" .. seq,
      timestamp_ms = 1,
      client_id = "shop",
      instance_id = "one",
      stream_key = "shop/sweep",
      kind = kind,
      refers_to = { command_id = run },
      seq = seq,
      payload = payload,
    }, { authorization = "Bearer " .. core.token })
  end

  local function screenshot(name)
    for _, scheme in ipairs({ "dark", "light" }) do
      browser:prefer(scheme)
      browser:screenshot(SCREENSHOTS .. name .. "-" .. scheme .. ".png")
    end
  end

  setup(function()
    system.shell("mkdir -p " .. system.quote(SCREENSHOTS))
    browser = Browser.start()
  end)

  before_each(function()
    browser:resize(1280, 760)
  end)

  after_each(function()
    browser:open("about:blank")
    dev:close()
    for _, entry in ipairs(browser:messages()) do
      assert.equal("network", entry.source, entry.message)
    end
  end)

  teardown(function()
    browser:close()
  end)

  it("waits for a worker, then shows its processes' states as they change", function()
    open()
    browser:shows("h1", "Waiting for a worker")
    screenshot("empty")
    core:beat({ report("idle", 0), report("failed", 0, nil, "report") })
    browser:shows("#process-2 .detail", "failed")
    browser:shows("#process-facts", "endless · shop on web-1")
    core:beat({ report("running", 0) })
    browser:shows("#process-1 .detail", "running")
    browser:shows("#process-2 .detail", "offline")
  end)

  it("is operated by keyboard alone", function()
    open()
    core:beat({ report("idle", 0, nil, "bank"), report("idle", 0), report("idle", 0, nil, "tax") })
    browser:shows("#process-name", "bank")
    browser:press(KEYS.TAB .. KEYS.TAB .. KEYS.END .. KEYS.UP)
    browser:shows("#process-name", "sweep")
    browser:press(KEYS.TAB .. KEYS.ENTER)
    browser:shows("#run-state", "starting")
    assert.equal("running", core:process("sweep").desiredState)
    browser:press("x")
    wait.till("the stop", function()
      return core:process("sweep").desiredState == "stopping"
    end)
    browser:press("/ TAx" .. KEYS.ENTER)
    browser:shows("#process-name", "tax")
    assert.same({ "tax" }, browser:texts("#processes .name"))
    browser:press("s")
    browser:shows("#process-3 .detail", "starting")
  end)

  it("shows names, lines and results as text, with every digit", function()
    open()
    local markup = "<b id=made>bold</b> &amp;"
    core:beat({ report("idle", 0, nil, markup) }, nil, markup)
    local run = core:start(markup)
    local lines = { line(run, 1, markup, { processName = markup }) }
    core:beat({ report("idle", 1, run, markup) }, lines, markup)
    send_return(run, 1, "progress", { message = markup })
    send_return(run, 2, "result", { id = json.number("9007199254740993"), note = markup })
    for _, selector in ipairs({ ".worker b", ".name", ".line .text", "#progress-message" }) do
      browser:shows(selector, markup)
    end
    browser:shows("#outcome-text", '{\n  "id": 9007199254740993,\n  "note": "' .. markup .. '"\n}')
    browser:shows("#run-id", run)
    assert.same({}, browser:texts("#made"))
  end)

  it("draws the latest progress, from a count or a percentage", function()
    open()
    local run = running()
    send_return(run, 2, "progress", { done = 3, total = 10 })
    send_return(run, 1, "progress", { done = 1, total = 10 })
    browser:shows("#progress-count", "3 of 10")
    assert.equal(30, browser:run("return document.querySelector('progress').value"))
    send_return(run, 3, "progress", { percent = 62.5 })
    browser:shows("#progress-percent", "62%")
    browser:shows("#process-1 .detail", "62%")
  end)

  it("marks errors, and keeps an older run on show once it is chosen", function()
    open()
    local first = running()
    local failure = line(first, 2, "boom", { source = "stderr", level = "error" })
    core:beat({ report("failed", 1, first) }, { line(first, 1, "fine"), failure })
    send_return(first, 1, "error", { code = "failed", message = "it broke" })
    browser:shows("#outcome.error pre", "it broke")
    browser:shows(".line.error .text", "boom")
    assert.same({ "fine" }, browser:texts(".line:not(.error) .text"))
    browser:shows("#run-id", core:start("sweep"))
    assert.same({}, browser:texts(".line"))
    browser:click("#run-" .. first)
    browser:shows("#run-id", first)
    local third = core:start("sweep")
    browser:shows("#run-" .. third .. " .detail", "starting")
    browser:shows("#run-id", first)
  end)

  it("follows a 100,000-line run while drawing only what is in view", function()
    open()
    local run = running()
    local function send(first, last)
      local lines = {}
      for sequence = first, last do
        lines[#lines + 1] = line(run, sequence, "line " .. sequence)
      end
      core:beat({ report("running", 1, run) }, lines)
    end
    for first = 1, 100000, 5000 do
      send(first, first + 4999)
    end
    browser:shows(".line .text", "line 100000")
    assert.is_true(#browser:texts(".line") < 300)
    browser:resize(600, 900)
    browser:shows(".line .text", "line 100000")
    assert.is_true(browser:run("return document.getElementById('log').clientHeight") < 900)
    browser:run("document.getElementById('log').scrollTop = 20 * 50000")
    browser:shows(".line .text", "line 50001")
    send(100001, 100001)
    browser:shows("#log-count", "100,001 lines")
    browser:shows(".line .text", "line 50001")
    browser:click("#follow")
    browser:shows(".line:last-child .text", "line 100001")
    local _, raw =
      client.request("GET", browser:run("return document.getElementById('download').href"))
    assert.equal(100001, select(2, raw:gsub("Z stdout line %d+\n", "")))
  end)

  it("lists 1,000 processes, and redraws only the one that changed", function()
    open()
    local reports = {}
    for index = 1, 1000 do
      reports[index] = report("idle", 0, nil, "job-" .. index)
    end
    core:beat(reports)
    browser:shows("#totals", "1,000 processes")
    browser:run([[window.touched = new Set();
      new MutationObserver((changes) => changes.forEach(({ target }) =>
        touched.add(target.closest("[role=option]")?.id))
      ).observe(document.getElementById("processes"), { subtree: true, childList: true })]])
    reports[777].currentState = "failed"
    core:beat(reports)
    browser:shows("#totals", "1,000 processes · 1 failed")
    assert.same({ "process-777" }, browser:run("return [...touched]"))
    browser:press("/failed")
    assert.same({ "job-777" }, browser:texts("#processes .name"))
  end)

  it("says when the server is gone, and finds its place again after a restart", function()
    open()
    core:beat({ report("idle", 0), report("idle", 0, nil, "report") })
    browser:shows("#process-2 .name", "report")
    browser:click("#process-2")
    dev:close()
    wait.till("the alert", function()
      return browser:texts("#alert")[1]
    end)
    dev = Dev.start({ words = { "--port", core.url:match("%d+$") } })
    dev.core:beat({
      report("idle", 0, nil, "a"),
      report("idle", 0, nil, "b"),
      report("idle", 0, nil, "report"),
    })
    browser:shows("#process-3[aria-selected=true] .name", "report")
    assert.same({}, browser:texts("#alert"))
  end)

  it("cannot be driven or framed by a page of another origin", function()
    open()
    core:beat({ report("idle", 0) })
    local other = Child.lua([[
      local server = require("synapsys.server.http").listen({}, function()
        return 200, "<body>", { ["Content-Type"] = "text/html" }
      end)
      io.stderr:write(server.port, "\n")
      while true do server:step(60) end
    ]])
    finally(function()
      other:close()
    end)
    browser:open("http://127.0.0.1:" .. other:prints("(%d+)\n"))
    local script = [[const frame = document.body.appendChild(document.createElement("iframe"));
      await new Promise((onload) => Object.assign(frame, { onload, src: arguments[0] }));
      return fetch(arguments[0] + "/api/processes/1/desired-state",
        { method: "PUT", body: '{"desiredState":"running"}' }).then(() => "sent", () => "refused")]]
    assert.equal("refused", browser:run(script, core.url))
    assert.equal(0, core:process("sweep").desiredToken)
    browser:post("/frame", { id = 0 })
    assert.same({}, browser:texts("#processes"))
    browser:messages()
  end)

  it("runs a plain script's jobs: progress, result, stop and failure", function()
    open({ script = system.read(system.root .. "/spec/console/shop.lua") })
    local function press(button, process)
      browser:shows("#processes .name", process)
      browser:click(("#processes [title=%s]"):format(process))
      browser:shows("#process-name", process)
      browser:click(button)
    end
    press("#start", "sweep-carts")
    browser:shows(".line .text", "swept 3 carts")
    press("#stop", "sweep-carts")
    browser:shows("#run-state", "stopped")
    press("#start", "sweep-carts")
    press("#start", "sync-rates")
    browser:shows("#run-state", "failed")
    browser:shows("#outcome-title", "Error")
    assert.matches("no rate for CHF", browser:texts("#outcome-text")[1])
    screenshot("failed")
    for runs = 1, 3 do
      press("#start", "send-invoices")
      browser:shows(("#runs :nth-child(%d) .detail"):format(runs), "finished")
      browser:shows("#process-state", "idle")
    end
    browser:shows("#progress-count", "12 of 12")
    browser:shows("#outcome-text", '{\n  "bounced": 1,\n  "sent": 11\n}')
    browser:shows("#log-count", "13 lines")
    browser:resize(1280, 760, 1.5)
    screenshot("finished")
    browser:resize(600, 900)
    screenshot("narrow")
  end)
end)
