-- One set of bodies, and the same expectations of them in every host.
local Child = require("spec.support.child")
local Site = require("spec.hosts.support.site")
local hosts = require("spec.hosts.support.hosts")
local json = require("synapsys.json")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local busted = require("busted")
local assert, describe, it = busted.assert, busted.describe, busted.it

local STARTED_TOGETHER = "finish raise return_failure write sleep hooked linger yield spin foreign "
  .. "echo request poll report outlive scopes stop_tasks chatter"
local STOPPED_TOGETHER = { "sleep", "hooked", "linger", "yield", "spin", "stop_tasks" }
local MAY_COMPLAIN =
  { ["'raise'"] = true, ["'return_failure'"] = true, ["'foreign'"] = true, ["'scopes'"] = true }

return function(host_name)
  local host = hosts.named(host_name)
  describe("a worker in " .. host.name, function()
    local site, core, running
    local runs = {}

    local function lines_at(state, name)
      core:reaches(name, state)
      return core:messages(runs[name])
    end

    busted.lazy_setup(function()
      site = Site.new()
      core, running = site.core, host.start(site)
      local started, problem = pcall(function()
        for name in STARTED_TOGETHER:gmatch("%S+") do
          runs[name] = core:start(name)
        end
        for _, name in ipairs(STOPPED_TOGETHER) do
          core:reaches(name, "running")
        end
        site:logs(runs.yield, "resumed")
        site:logs(runs.stop_tasks, "spawned")
      end)
      assert(
        started,
        tostring(problem) .. "\n" .. running.output():gsub("[^\n]*host noise.-\n", "")
      )
      for _, name in ipairs(STOPPED_TOGETHER) do
        core:stop(name)
      end
    end)

    busted.lazy_teardown(function()
      site:close()
    end)

    it("runs a body once for a start, under the exact run id", function()
      assert.matches("^" .. ("%d"):rep(19) .. "$", runs.finish)
      assert.same({ "run " .. runs.finish }, lines_at("idle", "finish"))
    end)

    it("fails a body that raises, with its traceback and after its cleanup", function()
      local log = table.concat(lines_at("failed", "raise"), "\n")
      assert.matches("^'raise' failed: .*bodies.lua:%d+: out of tea\nstack traceback:", log)
      assert.matches("\ncleaned up false$", log)
      assert.matches("[Synapsys] 'raise' failed", running.output(), 1, true)
    end)

    it("fails a body that returns nil and an error", function()
      assert.same({ "'return_failure' failed: out of milk" }, lines_at("failed", "return_failure"))
    end)

    it("fails a body that yields to a scheduler that is not there", function()
      local log = table.concat(lines_at("failed", "foreign"), "\n")
      assert.matches("yielded values to a scheduler that is not running this worker", log)
      assert.matches("\ncleaned up false$", log)
    end)

    it("captures a run's output, and neither a sibling's nor the host's", function()
      assert.same(
        { "one\t2", "three", "nested", "careful", "unfinished" },
        lines_at("idle", "write")
      )
      assert.equal("stderr", core:logs(runs.write)[4].source)
    end)

    it("wakes a sleeping body on a stop, and runs its cleanup last first", function()
      assert.same(
        { "asleep", "cancelled true", "second deferred", "first deferred stop" },
        lines_at("idle", "sleep")
      )
    end)

    it("runs on_stop beside the body", function()
      assert.same({ "hook", "released" }, lines_at("idle", "hooked"))
    end)

    it("stops a body at a bare yield", function()
      assert.same({ "resumed", "cleaned up stop" }, lines_at("idle", "yield"))
    end)

    it("stops a busy body at a checkpoint", function()
      assert.same({ "cleaned up stop" }, lines_at("idle", "spin"))
    end)

    it("defers a start until the previous run has ended", function()
      core:reaches("linger", "stopping")
      local second = core:start("linger")
      site:beats("linger", 2)
      local process = core:process("linger")
      assert.same(
        { "stopping", 2, 3 },
        { process.currentState, process.ackToken, process.desiredToken }
      )
      site:raise("linger")
      assert.equal("1", site:logs(second, "(%d) at once"))
      assert.same({ "1 at once" }, core:messages(runs.linger))
    end)

    it("sends a body's own headers with its request, and never the token", function()
      local echoed = lines_at("idle", "echo")[1]
      assert.equal("yes", json.decode(echoed)["x-mine"])
      assert.is_nil(json.decode(echoed).authorization)
      assert.is_nil(echoed:find(core.token, 1, true))
    end)

    it("runs siblings during a request, which a stop interrupts", function()
      assert.same({ "waiting" }, lines_at("running", "request"))
      assert.equal(1, #site:run("finish"))
      core:stop("request")
      assert.same({ "waiting", "cleaned up stop" }, lines_at("idle", "request"))
    end)

    it("runs siblings during a poll, which a stop interrupts or the descriptor ends", function()
      assert.same({ "nil\ttimeout" }, lines_at("running", "poll"))
      core:stop("poll")
      assert.same({ "nil\ttimeout", "cleaned up stop" }, lines_at("idle", "poll"))

      runs.poll = core:start("poll")
      site:logs(runs.poll, "timeout")
      system.write(site.folder .. "/pipe", "!")
      assert.same({ "nil\ttimeout", "true", "cleaned up false" }, lines_at("idle", "poll"))
    end)

    it("runs tasks, timeouts and retries, with their output in the run's log", function()
      local lines = lines_at("idle", "scopes")
      assert.matches("not yet", table.remove(lines, 5))
      assert.same({
        "waited 3",
        "mapped 2,4,6,8 with 2 at once",
        "left the timeout",
        "timed nil timeout",
        "retried 2",
        "caught broken",
      }, lines)
    end)

    it("stops a run's tasks before its own cleanup", function()
      assert.same({ "spawned", "50 tasks ended" }, lines_at("idle", "stop_tasks"))
    end)

    it("has done all that beside tasks that only wake each other", function()
      core:reaches("chatter", "running")
      core:stop("chatter")
      assert.same({ "cleaned up stop" }, lines_at("idle", "chatter"))
    end)

    local function answer(count, text)
      local connections = {}
      for index = 1, count do
        connections[index] = site:keep(assert(site.talker:accept()))
      end
      for _, connection in ipairs(connections) do
        assert(connection:send(text .. "\n"))
      end
    end

    local function reads_side_by_side(name)
      local run = core:start(name)
      answer(3, "hello")
      answer(1, "goodbye")
      core:reaches(name, "idle")
      assert.same({ "hello hello hello", "cleanup goodbye" }, core:messages(run))
    end

    if not host.lacks_luasocket then
      it("lets tasks wait side by side on ctx:socket", function()
        reads_side_by_side("luasocket")
      end)
    end

    if host.has_sockets then
      it("lets tasks wait side by side on the host's own sockets", function()
        reads_side_by_side("own_sockets")
      end)
    end

    it("sends progress to Cheetah, lets the body flush it, and sends the result", function()
      site:logs(runs.report, "flushed true")
      local messages = site:returns("host/report")
      assert.same(
        { 1, "progress", { done = 1 } },
        { #messages, messages[1].kind, messages[1].payload }
      )
      site:raise("report")
      local result = wait.till("the result", function()
        return site:returns("host/report")[2]
      end)
      assert.same({ "result", runs.report }, { result.kind, result.refers_to.command_id })
      assert.same({ total = 2 }, result.payload)
    end)

    it("stops every run at shutdown, and reports that in its final beat", function()
      core:reaches("outlive", "running")
      assert.equal(0, running.stop(), running.output())
      assert.equal("idle", core:process("outlive").currentState)
      assert.same({ "cleaned up shutdown" }, core:messages(runs.outlive))
      assert.equal("error", site:returns("host/outlive")[1].kind)
    end)

    it("has teed all output, and logged only its news and the bodies' failures", function()
      local output = running.output()
      assert.matches("three\n", output)
      assert.matches("nested", output)
      assert.equal(not host.quiet, output:find("host noise") ~= nil)
      assert.matches("%[Synapsys%] worker 'host' started with %d+ processes", output)
      assert.matches("%[Synapsys%] 'finish' started as run " .. runs.finish, output)
      assert.matches("%[Synapsys%] 'finish' finished after ", output)
      assert.matches("%[Synapsys%] 'sleep' was ended by a stop after ", output)
      assert.matches("%[Synapsys%] 'raise' ended in failure after ", output)
      assert.matches("%[Synapsys%] worker 'host' has shut down", output)
      for name in Child.without_news(output):gmatch("%[Synapsys%] (%S+)[^\n]*") do
        assert.is_true(MAY_COMPLAIN[name], name)
      end
    end)
  end)
end
