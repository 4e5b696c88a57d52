local Child = require("spec.support.child")
local Nginx = require("spec.support.nginx")
local Redis = require("spec.support.redis")
local Site = require("spec.hosts.support.site")
local openresty = require("spec.hosts.support.openresty")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

describe("a body under nginx", function()
  local site, core, redis, nginx

  lazy_setup(function()
    site = Site.new()
    core, redis = site.core, site:keep(Redis.start())
    nginx = openresty.start(site, {
      log_level = "info",
      env = { REDIS_PORT = redis.port },
      server = [[
        location = /log {
          content_by_lua_block {
            print("a request prints")
            ngx.log(ngx.WARN, "a request logs")
            ngx.timer.at(0, function() print("its timer prints") end)
            ngx.exit(202)
          }
        }
      ]],
    })
  end)

  lazy_teardown(function()
    site:close()
  end)

  it("has ngx.log captured, but not its debug lines, nor any output of a request", function()
    local run = core:start("log")
    site:logs(run, "ready")
    assert.equal(202, nginx:get("/log"))
    openresty.await_log(nginx, "its timer prints")
    system.write(site.folder .. "/log", "")
    core:reaches("log", "idle")
    assert.same({ "info 1 nil true null", "an error", "ready" }, core:messages(run))
    assert.same({ "stdout", "stderr" }, { core:logs(run)[1].source, core:logs(run)[2].source })
  end)

  it("leaves each line in the error log under its own file and line", function()
    assert.matches("nginx_bodies.lua:%d+: [^\n]*an error", nginx:error_log())
    assert.matches("nginx_bodies.lua:%d+: [^\n]*ready", nginx:error_log())
    assert.matches("content_by_lua[^\n]*:2: a request prints", nginx:error_log())
    assert.matches("content_by_lua[^\n]*:3: a request logs", nginx:error_log())
  end)

  it("uses lua-resty-redis, in its deferred cleanup too", function()
    local run = core:start("redis")
    redis:call("RPUSH", "words", "one", "two")
    site:logs(run, "two")
    core:stop("redis")
    core:reaches("redis", "idle")
    assert.same({ "one", "two", "deferred 1" }, core:messages(run))
  end)

  it("spawns light threads, which belong to the run but cannot use its waits", function()
    local lines = site:run("threads")
    assert.same({ "a in threads", "a in threads", "3" }, { lines[1], lines[2], lines[3] })
    assert.matches("^false\t%[Synapsys%] ctx:sleep cannot wait here", lines[4])
  end)

  it("takes its light threads with it when it ends", function()
    site:run("leave_a_thread")
    system.write(site.folder .. "/thread", "")
    site:beats("pid", 2)
    assert.same({}, (openresty.journal(site)))
  end)

  it("fails if it calls ngx.exit, which would leave it running for ever", function()
    assert.matches("ngx.exit cannot end a run", site:run("exit", "failed")[1])
    assert.matches("%[error%][^\n]*%[Synapsys%] 'exit' failed", nginx:error_log())
  end)

  it("lets requests through while it is busy between checkpoints", function()
    core:start("spin")
    core:reaches("spin", "running")
    for _ = 1, 20 do
      assert.equal(204, nginx:get("/spec-ready"))
    end
    assert.equal("running", core:process("spin").currentState)
  end)
end)

describe("a worker under nginx", function()
  local site, core
  Site.for_each_spec(function(...)
    site, core = ...
  end)

  local function fails_without_a_timer(limit, hog, cause)
    local nginx = openresty.start(site, {
      http = limit,
      server = "location = /hog { content_by_lua_block { " .. hog .. " } }",
    })
    core:reaches("pid", "idle")
    assert.equal(200, nginx:get("/hog"))
    local run = core:start("pid")
    openresty.await_log(nginx, "'pid' could not start: [^\n]*" .. cause)
    site:beats("pid", 1)
    local process = core:process("pid")
    assert.same({ 0, 1 }, { process.ackToken, process.desiredToken })
    wait.till("the failure", function()
      return core:process("pid").currentState == "failed"
    end)

    system.write(site.folder .. "/free", "")
    core:reaches("pid", "idle")
    local messages = core:messages(run)
    assert.matches(cause, messages[1])
    assert.equal(tostring(nginx:worker_pids()[1]), messages[#messages])
  end

  it("fails a start whose timer is dropped, and takes it when Core repeats it", function()
    local hog = [[
      for _ = 1, 3 do
        ngx.timer.at(0, function()
          while not io.open(os.getenv("SCRATCH") .. "/free") do ngx.sleep(0.02) end
        end)
      end
    ]]
    fails_without_a_timer("lua_max_running_timers 4;", hog, "raise lua_max_running_timers")
  end)

  it("does the same when nginx refuses the timer", function()
    local hog = [[
      local function again()
        if not io.open(os.getenv("SCRATCH") .. "/free") then ngx.timer.at(0.05, again) end
      end
      for _ = 1, 3 do again() end
    ]]
    fails_without_a_timer("lua_max_pending_timers 4;", hog, "see lua_max_pending_timers")
  end)

  local STARTS = { "worker:start()", 'require("synapsys.host.openresty").attach(worker)' }
  for _, start in ipairs(STARTS) do
    it("says where to start it instead of init_by_lua, for " .. start, function()
      local http = ('init_by_lua_block { local worker = require("synapsys").new() %s }'):format(
        start
      )
      local started, problem = pcall(Nginx.start, { http = http, env = site:env() })
      assert.is_false(started)
      assert.matches("was called in init_by_lua.*attach%(worker%) in init_worker_by_lua", problem)
    end)
  end

  it("names the env directive that is missing", function()
    local nginx = openresty.start(site, { env = { SYNAPSYS_CORE_URL = false } })
    openresty.await_log(nginx, "add `env SYNAPSYS_CORE_URL;` at the top level of nginx.conf")
    nginx = openresty.start(site, { env = { SYNAPSYS_CORE_TOKEN = false } })
    openresty.await_log(nginx, "add `env SYNAPSYS_CORE_TOKEN;` at the top level of nginx.conf")
  end)

  it("says what to set if it cannot make its lock", function()
    local nginx = openresty.start(site, { env = { SCRATCH = site.folder .. "/absent" } })
    openresty.await_log(nginx, "absent/synapsys%-%d+: No such file.-set the option lock_dir")
  end)

  it("reports an outage at nginx's default log level, and as a warning below it", function()
    local env = { SYNAPSYS_CORE_URL = "http://127.0.0.1:" .. system.free_port() }
    for _, level in ipairs({ "error", "warn" }) do
      local nginx = openresty.start(site, { log_level = level, env = env })
      assert.equal(level, openresty.await_log(nginx, "%[(%l+)%][^\n]*%[Synapsys%][^\n]*refused"))
      nginx:close()
    end
  end)

  -- Debian's nginx has no privileged agent, so a worker poses as one.
  local function start_as_agent(options)
    local http = [[init_worker_by_lua_block {
      require("ngx.process").type = function() return "privileged agent" end
      local worker = require("spec.hosts.programs.nginx_bodies")
      local ok = require("synapsys.host.openresty").attach(worker, { lock_dir = "@FOLDER@", %s })
      ngx.log(ngx.WARN, "attach gave ", ok, ", and pid is ", worker:status().processes.pid.state)
    }]]
    return site:keep(Nginx.start({ http = http:format(options), env = site:env() }))
  end

  it("runs in the privileged agent only when told to, and otherwise asks", function()
    local nginx = start_as_agent("")
    openresty.await_log(nginx, "in the privileged agent; set the option run_in.*attach gave nil")
    nginx = start_as_agent('run_in = "workers"')
    openresty.await_log(nginx, "attach gave true, and pid is unknown")
    assert.same({}, openresty.owners(nginx))
    nginx = start_as_agent('run_in = "agent"')
    assert.same(nginx:worker_pids(), { tonumber(site:run("pid")[1]) })
  end)

  it("leaves print and ngx.log alone when capture is off", function()
    local nginx = openresty.start(site, {
      env = { SYNAPSYS_CAPTURE_CONSOLE = "off" },
      server = [[location = /what { content_by_lua_block {
        ngx.print(debug.getinfo(print).what, debug.getinfo(ngx.log).what)
      } }]],
    })
    assert.same({}, site:run("pid"))
    assert.same({ 200, "CC" }, { nginx:get("/what") })
  end)

  it("beats over HTTPS from an nginx worker that also serves TLS", function()
    local pem, tls_port, core_port =
      site.folder .. "/cert.pem", system.free_port(), system.free_port()
    system.shell(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=spec "
        .. ("-addext subjectAltName=IP:127.0.0.1 -keyout %s.key -out %s"):format(pem, pem)
    )
    local function tls_server(port, location)
      local server = "server { listen 127.0.0.1:%d ssl; ssl_certificate %s; "
        .. "ssl_certificate_key %s.key; location / { %s; } }"
      return server:format(port, pem, pem, location)
    end
    site:keep(Nginx.start({ http = tls_server(core_port, "proxy_pass " .. core.url) }))
    local nginx = openresty.start(site, {
      http = tls_server(tls_port, "return 200 served"),
      env = { SYNAPSYS_CORE_URL = "https://127.0.0.1:" .. core_port, SYNAPSYS_CA_FILE = pem },
    })
    local fetch =
      "curl -sS --noproxy '*' -H 'Connection: close' --cacert %s 'https://127.0.0.1:%d/[1-30]'"
    for _ = 1, 2 do
      local run = core:start("pid")
      assert.equal(("served"):rep(30), (system.shell(fetch:format(pem, tls_port))))
      site:logs(run, "%d+")
      core:reaches("pid", "idle")
    end
    nginx:signal("QUIT")
    assert.equal(0, nginx:wait())
    assert.equal("", nginx:error_log())
  end)

  it("keeps its memory flat over 100,000 runs", function()
    local eager = site:keep(Child.start({ system.lua, "spec/hosts/programs/eager_core.lua" }))
    local nginx = site:keep(Nginx.start({
      env = site:env({ SYNAPSYS_CORE_URL = eager:prints("(http://%S+)\n") }),
      http = [[init_worker_by_lua_block {
        local worker, runs = require("synapsys").new(), 0
        for index = 1, 2000 do
          worker:progressive("p" .. index, function(ctx)
            ctx:defer(function() runs = runs + 1 end)
            print("a line")
            ctx:sleep(0)
          end)
        end
        package.loaded.runs = function() return runs end
        assert(require("synapsys.host.openresty").attach(worker, { lock_dir = "@FOLDER@" }))
      }]],
      server = [[
        location = /runs { content_by_lua_block { ngx.print(require("runs")()) } }
        location = /heap { content_by_lua_block {
          for _ = 1, 3 do collectgarbage() end
          ngx.print(collectgarbage("count"))
        } }
      ]],
    }))
    local function number_at(path)
      return tonumber((select(2, nginx:get(path))))
    end
    local function kibibytes_after(runs)
      wait.till(
        runs .. " runs",
        function()
          return number_at("/runs") >= runs
        end,
        120,
        function()
          require("socket").sleep(0.05)
        end
      )
      local status = system.read("/proc/" .. nginx:worker_pids()[1] .. "/status")
      return number_at("/heap"), tonumber(status:match("VmRSS:%s*(%d+)"))
    end
    local heap, resident = kibibytes_after(20000)
    local later_heap, later_resident = kibibytes_after(120000)
    assert.is_true(later_heap - heap < 1024, heap .. " KiB of Lua became " .. later_heap)
    assert.is_true(later_resident - resident < 4096, resident .. " KiB became " .. later_resident)
    assert.equal("", nginx:error_log())
  end)
end)
