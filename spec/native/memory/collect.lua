-- Usage: collect.lua CASE   Collects garbage, and runs finalizers, at awkward moments.
local connection = require("synapsys.options.connection")
local native = require("synapsys.native")
local scenarios = require("spec.native.memory.scenarios")
local wait = require("spec.support.wait")
local watch = require("spec.native.memory.watch")

local URL = os.getenv("SERVER_URL")
local SETTINGS = { log_queue_bytes = 4096, log_batch_lines = 1, log_batch_bytes = 1024 }

local cases = {}

function cases.constantly()
  for _, name in ipairs({ "json", "run", "worker", "request", "cheetah", "returns" }) do
    local held, finalized = {}, 0
    local stop = watch.collect_constantly(function()
      finalized = finalized + 1
      assert(not held.worker or held.worker:status())
      assert(not held.client or held.client:status())
    end)
    scenarios[name](held)
    stop()
    assert(held.complete and finalized > 5, name .. " after " .. finalized .. " finalizers")
    scenarios.close(held)
  end
end

-- `prepare` returns a call, and what closes the object that it uses. A finalizer does the latter
-- at each point of the former in turn.
local function close_during(prepare)
  local moment = 0
  repeat
    moment = moment + 1
    local call, close = prepare()
    local left = math.huge
    local stop = watch.collect_constantly(function()
      left = left - 1
      if left == 0 then
        close()
      end
    end)
    left = moment
    local ok, problem = pcall(call)
    stop()
    assert(ok or problem:find("[Synapsys] ", 1, true), problem)
    close()
  until left > 0
  assert(moment > 1, "no finalizer ran during the call")
end

local function http_options()
  return connection.http_options({ connect_timeout = 20, request_timeout = 20 })
end

function cases.refusal()
  close_during(function()
    local outbox = assert(native.outbox(URL, http_options(), 4096))
    outbox:push("stream", ("unwelcome"):rep(10))
    assert(native.is_ready(outbox:pollfd(), "r", 20))
    return function()
      local text, status = outbox:next_refused()
      assert(not text or (text == ("unwelcome"):rep(10) and status == 400))
    end, function()
      outbox:close()
    end
  end)
end

function cases.response()
  close_during(function()
    local engine, request = native.engine(SETTINGS, {}, 0), http_options()
    assert(native.connect(engine, request, { health_url = URL, beat_url = URL, probe = "only" }))
    request.url, request.max_bytes, request.header_lines = URL, 1000, {}
    local handle = assert(native.request(engine, 1, request))
    wait.till("the response", function()
      return engine:next_event() == "wait_over"
    end)
    return function()
      local response = handle:result()
      assert(not response or response.body == '{"status":"ok"}')
    end, function()
      handle:close()
    end
  end)
end

-- An engine that a finalizer has revived may still have its own finalizer to come.
function cases.revived()
  for _, make in ipairs({ native.run, native.watch, native.delay }) do
    close_during(function()
      local engine = native.engine(SETTINGS, { { name = "job" } }, 1)
      return function()
        make(engine, 1, 0, "r", 0)
      end, function()
        debug.getmetatable(engine).__gc(engine)
      end
    end)
  end
end

function cases.forgotten()
  local pauses = {
    function(ctx)
      ctx:sleep(3600)
    end,
    function(ctx)
      ctx:request(URL)
    end,
    function()
      io.write("half a line")
      coroutine.yield()
    end,
  }
  for _, pause in ipairs(pauses) do
    local context
    local worker = scenarios.new_worker({}, function(ctx)
      context = ctx
      while true do
        pause(ctx)
      end
    end)
    scenarios.step_until(worker, function()
      return context
    end)
    worker, context = nil, nil -- luacheck: no unused
    collectgarbage()
  end
  scenarios.worker({}) -- as the last holder of the capture, it puts `print` back
end

cases[...]()
watch.nothing_is_left("in the end")
