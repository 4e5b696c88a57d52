local beats = require("spec.server.beats")
local local_core = require("synapsys.server.core")

local report, line = beats.report, beats.line

describe("an embedded Core", function()
  local core

  local function beat(reports, lines, worker_name)
    return core.ledger:heartbeat({
      workerName = worker_name or "shop",
      heartbeatInterval = 5,
      processes = reports,
      logs = lines or {},
    })
  end

  local function open(options)
    core = assert(local_core.new(options))
    beat({ report("idle", 0), report("idle", 0, nil, "quiet") })
  end

  after_each(function()
    core:close()
  end)

  it("is operated by process name, and says when a name will not do", function()
    open()
    local run = core:start("sweep")
    assert.equal(run, core:process("sweep").runId)
    assert.is_true(core:stop("sweep"))
    assert.equal("stopping", core:process("sweep").desiredState)
    assert.same({ nil, 'no worker has reported a process named "x"' }, { core:start("x") })
    assert.same({ nil, "no run has the id 1" }, { core:logs("1") })
    beat({ report("idle", 0) }, nil, "other")
    assert.matches("several workers", (select(2, core:stop("sweep"))))
    assert.equal("other", core:process("sweep", "other").workerName)
  end)

  it("raises for a wrong option", function()
    open()
    for name, value in pairs({ prot = 1, port = 70000, token = "a b", runs_kept = 1 }) do
      assert.error_matches(function()
        local_core.new({ [name] = value })
      end, "%[Synapsys%] .*" .. name)
    end
  end)

  it("never gives two runs one id", function()
    open()
    local last = ""
    for _ = 1, 5000 do
      local run = core:start("sweep")
      assert(run > last)
      last = run
    end
  end)

  describe("tells what became of a run:", function()
    local run

    local function after(state, ack, run_id)
      beat({ report(state, ack, run_id) })
      return core.ledger.runs[run]:status().state
    end

    before_each(function()
      open()
      run = core:start("sweep")
      assert.equal("starting", after("idle", 0))
    end)

    it("finished, even between two beats", function()
      assert.equal("finished", after("idle", 1))
    end)

    it("failed, for good", function()
      assert.equal("failed", after("failed", 1, run))
      assert.equal("failed", after("idle", 0))
    end)

    it("stopped", function()
      assert.equal("running", after("running", 1, run))
      core:stop("sweep")
      assert.equal("stopping", after("stopping", 2, run))
      assert.equal("stopped", after("idle", 2, run))
    end)

    it("lost to a restart", function()
      after("running", 1, run)
      assert.equal("lost", after("idle", 0))
    end)

    it("interrupted, if it is stopping although nobody asked", function()
      after("stopping", 1, run)
      assert.equal("interrupted", after("idle", 1, run))
    end)

    it("interrupted, if the log says so, however late", function()
      after("idle", 1, run)
      beat(
        { report("idle", 1) },
        { line(run, 1, "[Synapsys] the run was cut short by a shutdown") }
      )
      assert.equal("interrupted", after("idle", 1))
    end)

    it("interrupted, if it is endless and ended in its worker's last beat", function()
      assert.equal("finished", after("idle", 1, run))
      assert.equal("interrupted", after("idle", 0))
    end)

    it("stopped, if an earlier Core had started it and asked for that", function()
      beat({ report("stopping", 8, "17", "old") })
      beat({ report("idle", 8, "17", "old") })
      assert.equal("stopped", core.ledger.runs["17"]:status().state)
    end)

    it("finished, if its worker outlived it", function()
      after("idle", 1, run)
      after("idle", 1, run)
      assert.equal("finished", after("idle", 0))
    end)

    it("unknown, while its worker does not list it", function()
      after("running", 1, run)
      beat({})
      assert.equal("unknown", core.ledger.runs[run]:status().state)
    end)

    it("settled, only once a beat has brought no more of it", function()
      for sequence = 1, 2 do
        beat({ report("idle", 1, run) }, { line(run, sequence, "backlog") })
        assert.is_false(core.ledger.runs[run]:status().settled)
      end
      after("idle", 1, run)
      assert.is_true(core.ledger.runs[run]:status().settled)
    end)

    it("how far it got, from the lines of a worker without `returns`", function()
      local sequence = 0
      for text, expected in pairs({
        ["29 of 100 (29%): to: 5%"] = {
          done = "29",
          total = "100",
          percent = 29,
          message = "to: 5%",
        },
        ["29"] = { done = "29" },
        ["62.5%: copying"] = { percent = 62, message = "copying" },
        ["step 2: at 5%"] = { message = "step 2: at 5%" },
        ["at 5%"] = { message = "at 5%" },
      }) do
        sequence, expected.seq = sequence + 1, 0
        beat({}, { line(run, sequence, "[Synapsys] progress: " .. text) })
        assert.same(expected, core.ledger.runs[run].progress)
      end
    end)

    it("why it failed, with the traceback that belongs to the failure", function()
      local lines = {}
      for sequence, text in ipairs({
        "stack traceback:",
        "\tof an error that was handled",
        "lua: job.lua:1: boom",
        "stack traceback:",
        "\tjob.lua:1: in main chunk",
        "'sweep' failed: lua exited with status 1",
      }) do
        lines[sequence] = line(run, sequence, text, { source = "stderr", level = "error" })
      end
      beat({ report("failed", 1, run) }, lines)
      assert.same({
        text = "lua exited with status 1",
        traceback = "lua: job.lua:1: boom\nstack traceback:\n\tjob.lua:1: in main chunk",
      }, core.ledger.runs[run]:failure())
    end)

    it("skipped, if the process was running already", function()
      local first = run
      after("running", 1, first)
      run = core:start("sweep")
      after("running", 1, first)
      assert.equal("skipped", after("running", 2, first))
      assert.equal("running", core.ledger.runs[first]:status().state)
    end)

    it("skipped, if it was withdrawn before delivery", function()
      after("idle", 1, run)
      run = core:start("sweep")
      core:stop("sweep")
      after("idle", 1)
      assert.equal("skipped", after("idle", 3))
    end)
  end)

  describe("retention", function()
    it("takes the oldest lines of the largest log, and does not take them back", function()
      open({ log_bytes = 100000 })
      local quiet, chatty = core:start("quiet"), core:start("sweep")
      beat({}, { line(quiet, 1, "the only line", { processName = "quiet" }) })
      for sequence = 1, 5000 do
        beat({}, { line(chatty, sequence, ("x"):rep(100)) })
      end
      beat({}, { line(chatty, 1, "resent") })
      local kept = core:logs(chatty)
      assert.is_true(#kept > 400 and #kept < 1000, #kept)
      assert.same({ 5001 - #kept, 5000 }, { kept[1].sequence, kept[#kept].sequence })
      assert.equal(5000 - #kept, core.ledger.runs[chatty].log.dropped)
      assert.equal("the only line", core:logs(quiet)[1].message)
    end)

    it("keeps a process's newest runs, and the one under way", function()
      open({ runs_kept = 2 })
      local running = core:start("sweep")
      beat({ report("running", 1, running) }, { line(running, 1, "alive") })
      local second, third = core:start("sweep"), core:start("sweep")
      assert.equal(1, #core:logs(running))
      assert.is_nil((core:logs(second)))
      assert.same({}, core:logs(third))
    end)

    it("refuses a beat that would pass 100,000 records, and applies none of it", function()
      open()
      local reports = {}
      for index = 1, 100000 do
        reports[index] = report("idle", 0, nil, "job-" .. index)
      end
      assert.matches("at most 100000", (select(2, beat(reports))))
      assert.is_nil((core:process("job-1")))
    end)
  end)
end)
