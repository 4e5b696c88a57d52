local Child = require("spec.support.child")
local Dev = require("spec.server.dev_server")
local beats = require("spec.server.beats")
local system = require("spec.support.system")

local JOBS = Dev.script([[
  worker:progressive("report", function()
    for count = 1, 12000 do print("row " .. count) end
    io.stderr:write("one was late\n")
    return { rows = 12000 }
  end)
  worker:progressive("rates", function() error("no rate", 0) end)
  worker:endless("sweep", function(ctx)
    print("sweeping")
    ctx:progress({ done = 29, total = 100 })
    ctx:sleep("1h")
  end)
]])

describe("the terminal commands", function()
  local dev, port, children

  local function launch(...)
    local words = { system.lua, system.root .. "/bin/synapsys", ... }
    table.insert(words, "--port=" .. port)
    children[#children + 1] = Child.start(words, { env = { http_proxy = "http://127.0.0.1:1" } })
    return children[#children]
  end

  local function run(...)
    local child = launch(...)
    return child:wait(), child:stdout(), child:stderr()
  end

  local function serve(script)
    dev = Dev.start({ script = script, words = { "--port", port, script and "job.lua" } })
  end

  before_each(function()
    dev, port, children = nil, tostring(system.free_port()), {}
  end)

  after_each(function()
    children[#children + 1] = dev
    for _, child in ipairs(children) do
      child:close()
    end
  end)

  it("wait for dev, follow a run to its last line, and exit with its outcome", function()
    local report = launch("start", "report", "--follow", "--wait", "20s")
    serve(JOBS)
    local rates = launch("start", " Rates", "-f", "--wait", "20s")
    assert.equal(0, report:wait())
    assert.equal(12000, select(2, report:stdout():gsub("row %d+\n", "")))
    local summary = 'report: finished after [%d.]+s\n{\n  "rows": 12000\n}\n$'
    assert.matches("^one was late\nsynapsys start: " .. summary, report:stderr())
    assert.equal(1, rates:wait())
    assert.matches("no rate\nstack traceback:.*rates: failed", rates:stderr())
    assert.same({ 0, report:stdout(), "one was late\n" }, { run("logs", "report") })
  end)

  it("start, list and stop a process, and print any of its runs", function()
    serve(JOBS)
    local status, first = run("start", "sweep", "--wait", "20s")
    assert.same({ 0, dev.core:process("sweep").runId .. "\n" }, { status, first })
    local following = launch("logs", "sweep", "--follow")
    following:prints("sweeping")
    dev:run_has(first:match("%d+"), "progress")
    local listing = "WORKER  PROCESS  TYPE         STATE    PROGRESS\n"
      .. "job     report   progressive  idle\n"
      .. "job     rates    progressive  idle\n"
      .. "job     sweep    endless      running  29%\n"
    assert.same({ 0, listing, "" }, { run("ps") })
    assert.same({ 1, "", "synapsys start: sweep is already running\n" }, { run("start", "sweep") })
    for _ = 1, 2 do
      assert.same({ 0, "", "" }, { run("stop", "sweep") })
      assert.equal("idle", dev.core:process("sweep").currentState)
    end
    assert.equal(0, following:wait())
    assert.equal(0, (run("start", "sweep")))
    assert.same({ 0, "sweeping\n", "" }, { run("logs", "sweep", "--run", first) })
  end)

  it("stop a followed run on Ctrl-C, and exit with 2", function()
    serve(JOBS)
    local following = launch("start", "sweep", "--follow", "--wait", "20s")
    following:prints("sweeping")
    following:signal("INT")
    assert.equal(2, following:wait())
    assert.matches("sweep: stopped after", following:stderr())
  end)

  it("follow a run to its last line and its outcome when dev is shut down under it", function()
    serve(Dev.script([[worker:progressive("load", function(ctx)
      ctx:defer(function() print("rolled back") end)
      print("loading")
      ctx:sleep("1h")
    end)]]))
    local following = launch("start", "load", "--follow", "--wait", "20s")
    following:prints("loading")
    dev.child:signal("INT")
    assert.same({ 2, "loading\nrolled back\n" }, { following:wait(), following:stdout() })
    assert.matches("load: interrupted after", following:stderr())
  end)

  it("say in one line why they cannot do as asked", function()
    local function refuses(cause, ...)
      local status, out, err = run(...)
      assert.same({ 1, "" }, { status, out })
      assert.matches("^synapsys %a+: [^\n]*" .. cause .. "[^\n]*\n$", err)
    end
    refuses("does not answer at http://127.0.0.1:" .. port, "ps")
    serve()
    dev.core:beat({ beats.report("idle", 0) })
    dev.core:beat({ beats.report("idle", 0) }, nil, "other")
    dev.core:beat({}, nil, "other")
    refuses('no worker has a process named "swep"', "start", "swep")
    refuses("several workers.*%-%-worker", "stop", "sweep")
    refuses("sweep is offline", "start", "sweep", "--worker", "other")
    refuses("sweep has not run yet", "logs", "sweep", "--worker", "shop")
    refuses("no run with the id 7", "logs", "sweep", "--worker", "shop", "--run", "7")
  end)
end)
