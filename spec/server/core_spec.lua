local LocalCore = require("spec.support.local_core")
local beats = require("spec.server.beats")
local client = require("spec.support.http_client")
local json = require("synapsys.json")
local wait = require("spec.support.wait")

local report, line = beats.report, beats.line

describe("the local Core", function()
  local core

  before_each(function()
    core = LocalCore.new()
  end)

  after_each(function()
    assert.equal("", core.child:stderr())
    core:close()
  end)

  local function command(state, ack, run_id)
    local reply = core:beat({ report(state, ack, run_id) })[1]
    return reply.desiredState .. " " .. reply.desiredToken, reply.runId and tostring(reply.runId)
  end

  local function post(body, authorization)
    local headers = { authorization = authorization or "Bearer " .. core.token }
    return client.request("POST", core.url .. "/api/v1/workers/heartbeat", body, headers)
  end

  local function beat_with(fields)
    return '{"workerName":"w","framework":"lua","heartbeatInterval":1,' .. fields .. "}"
  end

  local function with_ack(ack)
    local process = '{"name":"a","type":"endless","currentState":"idle","ackToken":%s}'
    return beat_with('"processes":[' .. process:format(ack) .. "]")
  end

  describe("commands", function()
    before_each(function()
      assert.same({ "idle 0" }, { command("idle", 0) })
    end)

    it("repeats a start, with its exact run id, until it is acknowledged", function()
      local run = core:start("sweep")
      assert.matches("^%d+$", run)
      assert.equal(19, #run)
      assert.same({ "running 1", run }, { command("idle", 0) })
      assert.same({ "running 1", run }, { command("idle", 0) })
      assert.equal("idle 1", (command("running", 1, run)))
    end)

    it("repeats a stop until it is acknowledged and the process has ended", function()
      local run = core:start("sweep")
      command("running", 1, run)
      core:stop("sweep")
      assert.equal("stopping 2", (command("running", 1, run)))
      assert.equal("stopping 2", (command("stopping", 2, run)))
      assert.equal("idle 2", (command("failed", 2, run)))
    end)

    it("delivers only the latest command, and gives each start its own run", function()
      local first = core:start("sweep")
      core:stop("sweep")
      local second = core:start("sweep")
      assert.is_true(second > first)
      assert.same({ "running 3", second }, { command("running", 1, first) })
    end)

    it("resumes nothing for a restarted worker", function()
      command("running", 1, core:start("sweep"))
      assert.equal("idle 1", (command("idle", 0)))
    end)

    it("counts on from the token of a worker that has outlived another Core", function()
      assert.equal("idle 7", (command("idle", 7)))
      local run = core:start("sweep")
      assert.same({ "running 8", run }, { command("idle", 7) })
    end)

    it("gives a waiting command a token that such a worker will take", function()
      local run = core:start("sweep")
      assert.same({ "running 8", run }, { command("idle", 7) })
      command("running", 8, run)
      assert.equal("running", core:get("/console/runs/" .. run).state)
    end)

    it("keeps workers apart", function()
      core:beat({ report("idle", 0) }, nil, "other")
      core:start("sweep", "other")
      assert.equal("idle 0", (command("idle", 0)))
      assert.equal("running", core:beat({ report("idle", 0) }, nil, "other")[1].desiredState)
    end)

    it("refuses an unknown state or process", function()
      local url = core.url .. "/api/processes/%d/desired-state"
      assert.equal(400, (client.request("PUT", url:format(1), { desiredState = "idle" })))
      assert.equal(400, (client.request("PUT", url:format(1), "7")))
      assert.equal(404, (client.request("PUT", url:format(2), { desiredState = "running" })))
      assert.equal(405, (client.request("GET", url:format(1))))
      assert.equal("idle 0", (command("idle", 0)))
    end)
  end)

  describe("heartbeats", function()
    it("need the token, though the health check does not", function()
      assert.same({ status = "ok" }, core:get("/api/health"))
      for _, wrong in ipairs({ "", "Bearer", "Bearer x", "Basic " .. core.token }) do
        assert.equal(401, (post(with_ack(0), wrong)))
      end
      assert.equal(200, (post(with_ack(0), "bearer " .. core.token)))
    end)

    it("are rejected whole, with the cause, for a value of the wrong type", function()
      local causes = {
        [""] = "not JSON",
        ["[]"] = "must be an object",
        ["{}"] = "workerName",
        [beat_with('"host":"a\tb"')] = "not JSON",
        [beat_with('"processes":{}')] = "processes must be an array",
        [beat_with('"logs":{}')] = "logs must be an array",
        [beat_with('"logs":[{"sequence":"1"}]')] = "logs[0].sequence must be an int64",
        [beat_with('"heartbeatInterval":0')] = "positive",
        [beat_with('"processes":[{"name":" "}]')] = "no process has a name",
        [with_ack('"5"')] = "processes[0].ackToken",
        [with_ack("1.788e18")] = "ackToken",
        [with_ack("9223372036854775808")] = "ackToken",
        [with_ack(math.type and "5.0" or "5.5")] = "ackToken",
      }
      for body, cause in pairs(causes) do
        local status, text = post(body)
        assert.equal(400, status, body)
        assert.matches(cause, text, 1, true)
      end
      assert.same({}, core:get("/api/processes").processes)
    end)

    it("keep every digit of an int64", function()
      local _, text = post(with_ack("9223372036854775807"))
      assert.matches('"ackToken":9223372036854775807[,}]', text)
    end)

    it("skip an unusable process and apply its siblings", function()
      local replies = core:beat({ report("dozing", 0, nil, "odd"), json.null, report("idle", 0) })
      assert.equal(1, #replies)
      assert.equal("sweep", replies[1].name)
    end)

    it("get an empty array when there are no processes", function()
      assert.equal('{"processes":[]}', (select(2, post(beat_with('"processes":[],"logs":null')))))
    end)

    it("show a worker as active for one interval", function()
      core:beat({ report("idle", 0) })
      local process = core:process("sweep")
      assert.matches("^%d+%-%d+%-%d+T[%d:.]+Z$", process.lastTouch)
      assert.same({ "shop", "web-1", "unknown", "active", 60 }, {
        process.workerName,
        process.host,
        process.framework,
        process.status,
        process.heartbeatInterval,
      })
      post(with_ack(0))
      wait.till("the silent worker to turn inactive", function()
        return core:process("a").status == "inactive"
      end)
    end)

    it("may carry 10,000 processes, but not more than Core can", function()
      local reports = {}
      for index = 1, 32766 do
        reports[index] = report("idle", 0, nil, "job-" .. index)
        if index == 10000 then
          assert.equal(10000, #core:beat(reports))
        end
      end
      assert.error_matches(function()
        core:beat(reports)
      end, "400: a worker may have at most 32765")
    end)
  end)

  describe("log lines", function()
    local run

    local function send(lines)
      core:beat({ report("running", 1, run) }, lines)
    end

    before_each(function()
      core:beat({ report("idle", 0) })
      run = core:start("sweep")
    end)

    it("come back in order, keeping the first of a repeated sequence", function()
      local failure =
        { source = "stderr", level = "error", timestamp = "2027-01-02T17:03:47+01:00" }
      send({ line(run, 3, "c"), line(run, 1, "a") })
      send({ line(run, 1, "again"), line(run, 2, " b\0é ", failure) })
      assert.same({ "a", " b\0é ", "c" }, core:messages(run))
      failure.sequence, failure.message = 2, " b\0é "
      local page = core:get("/api/executions/" .. run .. "/logs?after=1&limit=1")
      assert.same({ failure }, page.logs)
      assert.equal(run, tostring(page.executionId))
    end)

    it("are filed by the run id that they carry", function()
      local second = core:start("sweep")
      send({ line(run, 1, "first"), line(second, 1, "second") })
      assert.same({ "first" }, core:messages(run))
      assert.same({ "second" }, core:messages(second))
    end)

    it("are skipped one by one when unusable", function()
      send({
        line(run, 1, " \t\194\160\226\128\131\227\128\128"),
        line(run, 0, "no sequence"),
        line("0", 2, "no run"),
        line(run, 3, "no zone", { timestamp = "2027-01-02T17:03:47" }),
        line(run, 4, "odd level", { level = "warn" }),
        line(run, 5, "another's", { processName = "other" }),
        line(run, 6, "…"),
      })
      assert.same({ "…" }, core:messages(run))
    end)

    it("refuse a malformed page", function()
      local url = core.url .. "/api/executions/" .. run .. "/logs?"
      for _, query in ipairs({ "after=-1", "after=x", "limit=0", "limit=1001" }) do
        assert.equal(400, (client.request("GET", url .. query)), query)
      end
      assert.equal(404, (client.request("GET", core.url .. "/api/executions/1/logs")))
    end)
  end)

  describe("operator routes", function()
    local function start_with(headers)
      local url = core.url .. "/api/processes/1/desired-state"
      return (client.request("PUT", url, { desiredState = "running" }, headers))
    end

    it("refuse other web pages", function()
      core:beat({ report("idle", 0) })
      for _, headers in ipairs({
        { host = "example.com" },
        { host = "localhost.example.com:80" },
        { origin = "http://example.com" },
        { origin = "http://127.0.0.1:1" },
        { origin = "null" },
        { ["sec-fetch-site"] = "same-site" },
        { ["sec-fetch-site"] = "cross-site", ["sec-fetch-dest"] = "document" },
      }) do
        assert.equal(403, start_with(headers))
        assert.equal(403, (client.request("GET", core.url .. "/api/processes", nil, headers)))
      end
      assert.equal(0, core:process("sweep").desiredToken)
    end)

    it("accept their own origin, through a forwarded port too", function()
      core:beat({ report("idle", 0) })
      assert.equal(204, start_with({ origin = core.url, ["sec-fetch-site"] = "same-origin" }))
      assert.equal(204, start_with({ host = "LocalHost:9000", origin = "http://localhost:9000" }))
    end)
  end)
end)
