-- Starts and stops 200 processes at random while a fifth of the beats fail, then audits the result.
-- Core is slow, then fast behind a proxy's limit. The shutdown meets a flood and a stubborn body.
-- Arguments: the seconds to run for, and the seed.
local Audit = require("spec.soak.audit")
local Child = require("spec.support.child")
local Ledger = require("synapsys.server.ledger")
local Peer = require("spec.support.peer")
local api = require("synapsys.server.core.api")
local json = require("synapsys.json")
local native = require("synapsys.native")
local procfs = require("spec.support.procfs")
local router = require("synapsys.server.router")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local seconds, seed = tonumber(arg[1]), tonumber(arg[2])
assert(seconds and seconds >= 60, "SOAK_SECONDS must be a number, at least 60")
assert(seed, "SOAK_SEED must be a number")

local PROCESSES, COMMANDS_A_SECOND, TOKEN = 200, 40, "soak-token"
local FLOOD, STUBBORN = "job" .. PROCESSES + 1, "stubborn"
local REQUEST_TIMEOUT, SLOW_LINE_SECONDS, PROXY_LIMIT = 2, 0.002, 256 * 1024
-- stylua: ignore
local FAULTS = {
  "reset", "unavailable", "wrong_page", "revoked",
  "lost_reply", "cut_reply", "silence", "drip", "endless_head", -- these come after Core has stored
}
-- How far the last quarter's lowest reading may lie above the second quarter's. A leak raises that
-- floor, whereas a burst does not. Resident memory keeps its high-water mark, so it gets more room.
local GAUGES = {
  { name = "allocated KiB", key = "allocated", slack = 200 },
  { name = "Lua heap KiB", key = "heap", slack = 100 },
  { name = "resident KiB", key = "resident", slack = 4096 },
  { name = "descriptors", key = "descriptors", slack = 1 },
  { name = "threads", key = "threads", slack = 0 },
}

math.randomseed(seed)

local audit, ledger = Audit.new(), Ledger.new({ log_bytes = 1024 * 1024, runs_kept = 2 })
local core = router.new(api.worker_routes(ledger, TOKEN))
local beats, failed, commands, samples, faulty = 0, 0, 0, {}, true

local confirmations = {} -- by connection

local pace = { slow = 0, limited = 0, refusals = 0 } -- the most lines in a beat, in each part

local function is_slow()
  return #samples < seconds / 4
end

local function take_time(beat)
  local lines, part = #beat.logs, is_slow() and "slow" or "limited"
  pace[part] = math.max(pace[part], lines)
  native.sleep(is_slow() and lines * SLOW_LINE_SECONDS or 0)
end

local server = Peer.new(function(request)
  local status, body = core(request)
  audit:require(status == 200 or request.fault == "revoked", "Core said %d: %s", status, body)
  if status == 200 and request.path == api.HEARTBEAT_PATH then
    local beat = json.decode(request.body)
    confirmations = { [request.connection] = audit:on_beat(beat) }
    take_time(beat)
  end
  request:respond(status, body)
end)

function server.fault(request)
  -- A good reply can come too late. The worker keeps the connection only if it did not.
  if confirmations[request.connection] then
    confirmations[request.connection]()
  end
  request.fault = "none"
  if request.size > PROXY_LIMIT and not is_slow() then
    request.fault, pace.refusals = "too_large", pace.refusals + 1
  elseif faulty and request.path == api.HEARTBEAT_PATH then
    beats = beats + 1
    if math.random() < 0.2 then
      request.fault, failed = FAULTS[math.random(#FAULTS)], failed + 1
    end
  end
  return request.fault
end

local folder = system.temp_folder()
local worker = Child.start(
  { system.lua, "spec/soak/worker.lua", PROCESSES, seed, folder .. "/end" },
  { env = { SYNAPSYS_CORE_URL = "http://127.0.0.1:" .. server.port, SYNAPSYS_CORE_TOKEN = TOKEN } }
)

local function latest_report()
  local errors, report = worker:stderr(), {}
  assert(not worker:status(), "the worker exited:\n" .. errors:sub(-2000))
  for name, value in errors:sub(-200):gmatch("(%a+)=(%d+)%s") do
    report[name] = tonumber(value)
  end
  return report
end

local function serve_till(what, condition)
  wait.till(what, condition, 120, function()
    server:serve(0.05)
  end)
end

local function churn()
  local began = native.now()
  while #samples < seconds do
    server:serve(0.02)
    local elapsed = native.now() - began
    while commands < elapsed * COMMANDS_A_SECOND do
      local process = ledger.processes[math.random(PROCESSES)]
      ledger[math.random() < 0.55 and "start" or "stop"](ledger, process)
      commands = commands + 1
    end
    if elapsed > #samples + 1 then
      local report = latest_report()
      samples[#samples + 1] = {
        allocated = report.allocated,
        heap = report.heap,
        resident = procfs.number(worker.pid, "VmRSS"),
        threads = procfs.number(worker.pid, "Threads"),
        descriptors = procfs.descriptors(worker.pid),
      }
    end
  end
end

-- Returns how many lines the worker says it dropped.
local function wind_down()
  faulty = false
  for _, process in ipairs(ledger.processes) do
    ledger:stop(process)
  end
  serve_till("every stop to be carried out", function()
    for _, process in ipairs(ledger.processes) do
      if process.desired ~= "idle" then
        return false
      end
    end
    return true
  end)
  serve_till("the log queue to empty", function()
    local report = latest_report()
    return report.busy == 0 and report.queued == 0
  end)
  for _, name in ipairs({ FLOOD, STUBBORN }) do
    ledger:start(ledger:find(name))
  end
  serve_till("the last two runs to begin", function()
    return latest_report().busy == 2
  end)
  system.write(folder .. "/end", "")
  serve_till("the worker to exit", function()
    return worker:status()
  end)
  audit:require(worker:status() == 0, "the worker exited with status %d", worker:status())
  local states = audit.states[FLOOD] .. " " .. audit.states[STUBBORN]
  audit:require(states == "idle stopping", "Core's last word on the last two runs is %s", states)
  return tonumber(worker:stderr():match("dropped in all: (%d+)"))
end

local function lowest_by_quarter(key)
  local lowest = {}
  for index, sample in ipairs(samples) do
    local quarter = math.ceil(4 * index / #samples)
    lowest[quarter] = math.min(lowest[quarter] or math.huge, sample[key] or math.huge)
  end
  return lowest
end

local function show(label, ...)
  print(("%-14s"):format(label) .. string.format(...))
end

local function conclude(dropped)
  local totals = audit:conclude(worker:stdout())
  show("soak", "%d s, seed %d, %d processes, %s", seconds, seed, PROCESSES, system.lua)
  show("beats", "%d, of which %d failed", beats, failed)
  show("runs", "%d, from %d commands", totals.runs, commands)
  show("lines", "%d printed, %d delivered", totals.printed, totals.stored)
  show("dropped", "%d by the logs' notices, %d by status()", totals.notified, dropped)
  audit:require(totals.notified == dropped, "the notices and status() disagree")
  audit:require(totals.runs > seconds and dropped > 0, "too little happened to prove anything")
  show("largest beat", "%d lines when slow, %d when limited", pace.slow, pace.limited)
  show("refusals", "%d for size", pace.refusals)
  audit:require(pace.slow * SLOW_LINE_SECONDS < REQUEST_TIMEOUT / 2, "a beat neared the timeout")
  audit:require(math.min(pace.slow, pace.limited) > 100, "the batch never grew")
  audit:require(pace.refusals > 0, "no beat reached the proxy's limit")
  audit:require(pace.refusals <= 3 + beats / 100, "the proxy's limit was not remembered")
  audit:require(audit.last_words[FLOOD] == "ends", "the final beat lacked the flood's end")
  for _, gauge in ipairs(GAUGES) do
    local lowest = lowest_by_quarter(gauge.key)
    local early, late = lowest[2], lowest[4]
    show(gauge.name, "%s (each quarter's lowest)", table.concat(lowest, ", "))
    audit:require(late <= early + gauge.slack, "%s grew from %d to %d", gauge.name, early, late)
  end
end

local finished, problem = xpcall(function()
  serve_till("the first beat", function()
    return ledger.processes[PROCESSES]
  end)
  churn()
  conclude(wind_down())
end, debug.traceback)
worker:close()
system.remove(folder)

audit:require(finished, "%s", problem)
for index = 1, math.min(#audit.problems, 20) do
  show("FAILED", "%s", audit.problems[index])
end
show("problems", "%d", #audit.problems)
os.exit(#audit.problems == 0 and 0 or 1)
