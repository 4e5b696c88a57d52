local Dev = require("spec.server.dev_server")
local beats = require("spec.server.beats")
local client = require("spec.support.http_client")
local socket = require("socket")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local script = Dev.script

local function has_ended(pid)
  local state = (system.read("/proc/" .. pid .. "/stat") or ""):match("%) (%a)")
  return state == nil or state == "Z"
end

describe("synapsys dev", function()
  local dev

  after_each(function()
    dev:close()
  end)

  local function fails_with(options, cause, status)
    dev = Dev.launch(options)
    assert.equal(status or 1, dev.child:wait())
    assert.matches("^synapsys dev: [^\n]*" .. cause .. "[^\n]*\n$", dev.child:stderr())
  end

  it("serves workers that run elsewhere, and the node, under the token that it prints", function()
    dev = Dev.start({ words = { "--port", " 0 ", "--token", "sesame" } })
    assert.equal("sesame", dev.core.token)
    assert.same({}, dev.core:beat({}))
    local url = dev.core.url .. "/cheetah/returns"
    assert.equal(401, (client.request("POST", url, "{}")))
    assert.equal(400, (client.request("POST", url, "{}", { authorization = "Bearer sesame" })))
    dev.child:signal("INT")
    assert.equal(0, dev.child:wait())
  end)

  it("takes a return that begins with a byte-order mark", function()
    dev = Dev.start({})
    dev.core:beat({ beats.report("idle", 0) })
    local run = dev.core:start("sweep")
    assert.equal(202, dev:send_return(run, 1, "result", { rows = 1 }, "\239\187\191"))
    assert.equal('{\n  "rows": 1\n}', dev.core:get("/console/runs/" .. run).result)
  end)

  it("spots a repeated return, but does not remember every one for ever #unsanitized", function()
    local clock = system.temp_folder() .. "/offset"
    finally(function()
      system.remove(clock:match("^(.*)/"))
    end)
    system.write(clock, "+0")
    dev = Dev.start({
      env = {
        LD_PRELOAD = "/usr/$LIB/faketime/libfaketimeMT.so.1",
        DONT_FAKE_MONOTONIC = "1",
        FAKETIME_NO_CACHE = "1",
        FAKETIME_TIMESTAMP_FILE = clock,
      },
    })
    assert.equal(202, dev:send_return("1", 1, "progress", { done = 1 }))
    assert.equal(200, dev:send_return("1", 1, "progress", { done = 1 }))
    system.write(clock, "+60")
    assert.equal(202, dev:send_return("1", 2, "progress", { done = 2 }))
    assert.equal(202, dev:send_return("1", 1, "progress", { done = 1 }))
  end)

  it("lets another page link to the console, but not frame it", function()
    dev = Dev.start({})
    local function open_as(destination)
      local headers = { ["sec-fetch-site"] = "cross-site", ["sec-fetch-dest"] = destination }
      return client.request("GET", dev.core.url .. "/", nil, headers)
    end
    local status, _, headers = open_as("document")
    assert.equal(200, status)
    assert.matches("frame-ancestors 'none'", headers["content-security-policy"], 1, true)
    assert.equal(403, (open_as("iframe")))
  end)

  it("names a taken port in one line", function()
    local taken = assert(socket.bind("127.0.0.1", 0))
    finally(function()
      taken:close()
    end)
    local _, port = taken:getsockname()
    fails_with({ words = { "--port", port } }, port .. ": Address already in use.*%-%-port")
  end)

  it("refuses a port that is no port", function()
    dev = Dev.launch({ words = { "--port", "70000" } })
    assert.equal(1, dev.child:wait())
    assert.matches("--port must be a whole number from 0 to 65535", dev.child:stderr(), 1, true)
  end)

  it("names a missing script in one line", function()
    fails_with({ words = { "absent.lua" } }, "absent.lua")
  end)

  it("names a syntax error in one line", function()
    fails_with({ script = "\nlocal = 1" }, "job.lua:2:")
  end)

  it("names a missing module, and the script's line, in one line", function()
    fails_with({ script = '\nrequire("absent")' }, "job.lua:2: module 'absent' not found")
  end)

  it("names a wrong setting in one line", function()
    fails_with({ script = script("", "{ log_levle = 1 }") }, "job.lua:1: .*log_levle")
  end)

  it("says so when the script never runs its worker", function()
    fails_with({ script = 'require("synapsys").new()' }, "worker:run%(%)")
  end)

  it("passes on the script's exit status", function()
    fails_with({ script = "os.exit(3)" }, "exited with status 3", 3)
  end)

  it("names the worker after its script, and shows progress and results with no setup", function()
    dev = Dev.start({
      script = script([[worker:progressive("count", function(ctx)
        print("counting")
        ctx:progress({ done = 1, total = 4 })
        while not io.open("go") do ctx:sleep(0.01) end
        return { rows = 4 }
      end)]]),
    })
    local run_id = dev.core:start("count", "job")
    dev:run_has(run_id, "progress")
    system.write(dev.folder .. "/go", "")
    local run = wait.till("the result and the line", function()
      local view = dev.core:get("/console/runs/" .. run_id)
      return view.result and view.output.count == 1 and view
    end)
    assert.equal(25, run.progress.percent)
    assert.equal('{\n  "rows": 4\n}', run.result)
    dev.child:prints("counting")
    assert.equal("", dev.child:complaints())
  end)

  it("keeps a worker from the Core, proxy and node that it was configured with", function()
    local production = assert(socket.bind("127.0.0.1", 0))
    finally(function()
      production:close()
    end)
    local url = "http://127.0.0.1:" .. select(2, production:getsockname())
    local options = [[{ core_url = "URL", core_token = "real", proxy = "URL", enabled = false,
      returns = require("synapsys.cheetah").client({ url = "URL", token = "t", client_id = "c" })
    }]]
    dev = Dev.start({
      script = script('worker:progressive("job", function() end)', (options:gsub("URL", url))),
      env = { SYNAPSYS_CORE_URL = url, SYNAPSYS_PROXY = url, http_proxy = url },
    })
    dev.core:start("job")
    dev.core:reaches("job", "idle")
    dev.child:signal("TERM")
    assert.equal(0, dev.child:wait())
    production:settimeout(0)
    assert.same({ nil, "timeout" }, { production:accept() })
  end)

  for _, signal in ipairs({ "INT", "TERM" }) do
    it("serves the worker until it has shut down, on SIG" .. signal, function()
      dev = Dev.start({
        script = script([[worker:endless("sweep", function(ctx)
          ctx:defer(function()
            print("cleaning up")
            while not io.open("go") do ctx:sleep(0.01) end
          end)
          ctx:sleep("1h")
        end)]]) .. [[

          local url = os.getenv("SYNAPSYS_CORE_URL") .. "/api/processes"
          print((require("socket.http").request(url)))]],
      })
      dev.core:start("sweep")
      dev.core:reaches("sweep", "running")
      dev.child:signal(signal)
      dev.child:prints("cleaning up")
      system.write(dev.folder .. "/go", "")
      assert.equal(0, dev.child:wait())
      assert.matches('"currentState":"idle"', dev.child:stdout())
      assert.equal("", dev.child:complaints())
    end)
  end

  describe("with a body that blocks", function()
    local worker_pid, shell_pid

    before_each(function()
      dev = Dev.start({
        script = script([[worker:endless("stuck", function()
          os.execute("echo pids $PPID $$; exec sleep 600")
        end)]]),
      })
      dev.core:start("stuck")
      worker_pid, shell_pid = dev.child:prints("pids %d+ %d+\n"):match("(%d+) (%d+)")
    end)

    local function leaves_nothing()
      wait.till("the worker and its own child to end", function()
        return has_ended(worker_pid) and has_ended(shell_pid)
      end)
    end

    it("still answers, and kills it on a second interrupt", function()
      dev.core:reaches("stuck", "running")
      dev.child:signal("INT")
      dev.child:signal("TERM")
      assert.equal(1, dev.child:wait())
      assert.matches("killed before it had shut down", dev.child:stderr())
      leaves_nothing()
    end)

    it("leaves no orphan after kill -9", function()
      assert.is_false(has_ended(worker_pid))
      dev.child:signal("KILL")
      leaves_nothing()
    end)
  end)
end)
