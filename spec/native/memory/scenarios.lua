-- Uses of the SDK that reach each of its allocations. Each leaves in `held` what must be closed,
-- and sets `held.complete` if all went as it should with memory to spare.
local faults = require("spec.native.memory.watch").faults
local cheetah = require("synapsys.cheetah")
local json = require("synapsys.json")
local native = require("synapsys.native")
local synapsys = require("synapsys")
local testing = require("synapsys.testing")
local wait = require("spec.support.wait")

local scenarios = {}

local URL = os.getenv("SERVER_URL")
local LONG_LINE = ("x"):rep(5000)

local function ignore() end

function scenarios.new_worker(held, body, returns)
  held.worker = synapsys.new({
    core_url = URL,
    core_token = "syn_spec_token",
    worker_name = "memory",
    logger = ignore,
    returns = returns,
  })
  held.worker:endless("job", body, { on_stop = ignore })
  held.started = assert(held.worker:start())
  return held.worker
end

-- Stops early after a fault, which may have cost the beat that brings the start.
function scenarios.step_until(worker, condition)
  local deadline = native.now() + 20
  while not condition() and not faults.was_hit() and native.now() < deadline do
    native.is_ready(worker:pollfd(), "r", math.min(worker:timeout() or 1, 0.05))
    worker:step()
  end
end

-- Steps rather than waits, so that it too can stop after a fault.
local function shut_down(worker)
  worker._service.supervisor:shut_down(20)
  scenarios.step_until(worker, function()
    return worker:status().connection == "shut_down"
  end)
  return worker:status().lines_queued == 0
end

local function new_client(held)
  held.client = cheetah.client({ url = URL, token = "secret", client_id = "c", logger = ignore })
  return held.client
end

local function run_job(held, body, returns)
  local waiting = false
  local worker = scenarios.new_worker(held, function(ctx)
    body(ctx)
    waiting = true
    ctx:sleep(3600)
  end, returns)
  scenarios.step_until(worker, function()
    return waiting
  end)
  return shut_down(worker) and waiting
end

function scenarios.worker(held)
  held.complete = run_job(held, function(ctx)
    print("a line", 1)
    ctx:log("info", LONG_LINE)
  end)
end

function scenarios.run(held)
  local job = testing.run(function(ctx)
    ctx:defer(ignore)
    io.write("two ", 2, LONG_LINE)
    io.write(" pieces\n")
    ctx:sleep(1)
    ctx:checkpoint()
    error("as planned")
  end)
  held.complete = job.state == "failed" and job.lines[1]:find("pieces$")
end

function scenarios.request(held)
  local response
  held.complete = run_job(held, function(ctx)
    ctx:poll(held.worker:pollfd(), "r", 0)
    response = ctx:request({ url = URL .. "/page", body = "a", headers = { Accept = "*/*" } })
  end) and response and response.body == '{"status":"ok"}'
end

function scenarios.download(held)
  local path, response = os.getenv("DOWNLOAD"), nil
  held.complete = run_job(held, function(ctx)
    response =
      ctx:request({ url = URL .. "/moved", body_file = arg[0], to_file = path, redirects = 1 })
  end) and response and response.url == URL .. "/page"
  os.remove(path)
end

function scenarios.child(held)
  local result
  held.complete = run_job(held, function(ctx)
    local options = { stdin = LONG_LINE, stdout = "return", env = { WORD = " " } }
    result = ctx:exec({ "sh", "-c", 'cat; printf "$WORD" >&2' }, options)
    assert(not result or result.stdout == LONG_LINE, "a failed allocation changed the output")
  end) and result
end

local DOCUMENT = '{"a":[1,2.5,"\\u00e9",null,{"b":123456789012345678901234}],"c":"%s"}'

function scenarios.json(held)
  local text = DOCUMENT:format(LONG_LINE)
  local value = json.decode(text)
  local again = value and json.encode(value)
  assert(not again or #again == #text - 4, "a failed allocation changed the JSON")
  local _, refusal = json.encode({ a = { ignore } })
  held.complete = again and refusal:find("a.1", 1, true) and not json.decode("[1,")
end

function scenarios.cheetah(held)
  local client = new_client(held)
  client:event("jobs", { rows = 1 })
  client:event("jobs", { unwelcome = true })
  local deadline = native.now() + 20
  repeat
    client:flush(0.01)
  until client:status().queued == 0 or faults.was_hit() or native.now() > deadline
  local counts = client:status()
  held.complete = counts.delivered == 1 and counts.refused == 1
end

function scenarios.returns(held)
  held.complete = run_job(held, function(ctx)
    ctx:progress({ done = 1 })
  end, new_client(held))
end

-- With memory to spare again, no run may be stuck.
function scenarios.close(held)
  local worker = held.worker
  if held.started and worker:pollfd() then
    worker._service.supervisor:shut_down(20)
    wait.till("the run to end", function()
      local live, state = worker:step(), worker:status().processes.job.state
      return not live or state == "idle" or state == "failed"
    end)
  end
  if worker then
    assert(worker:shutdown(0))
  end
  if held.client then
    held.client:close(0)
  end
end

return scenarios
