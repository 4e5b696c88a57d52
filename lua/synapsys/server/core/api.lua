--- Core's own HTTP routes, for workers and for operators.
local bearer = require("synapsys.base.bearer")
local beat = require("synapsys.server.ledger.beat")
local json = require("synapsys.json")
local native = require("synapsys.native")
local router = require("synapsys.server.router")

local api = {}

api.HEARTBEAT_PATH = "/api/v1/workers/heartbeat"

local DEFAULT_PAGE, LARGEST_PAGE = 500, 1000
local KNOWN_FRAMEWORKS =
  { springboot = true, nodejs = true, python = true, go = true, dotnet = true }

---@param milliseconds integer
---@return string
local function timestamp(milliseconds)
  local seconds = math.floor(milliseconds / 1000)
  return os.date("!%Y-%m-%dT%H:%M:%S", seconds) .. (".%03dZ"):format(milliseconds % 1000)
end

--- A process as `GET /api/processes` lists it.
---@param process synapsys.server.Process
---@return table
function api.describe(process)
  local entry, worker = process:reply(), process.worker
  local silence = (native.wall_ms() - process.touched) / 1000
  entry.id, entry.workerId, entry.workerName = process.id, worker.id, worker.name
  entry.framework = KNOWN_FRAMEWORKS[worker.framework] and worker.framework or "unknown"
  entry.host, entry.heartbeatInterval = worker.host, worker.interval
  entry.status = silence <= beat.magnitude(worker.interval) and "active" or "inactive"
  entry.lastTouch = timestamp(process.touched)
  return entry
end

---@param ledger synapsys.server.Ledger
---@param token string
---@return synapsys.server.Route[]
function api.worker_routes(ledger, token)
  local function health()
    return router.json({ status = "ok" })
  end

  local function heartbeat(request)
    if bearer.token(request.headers) ~= token then
      return router.text(401, "the bearer token is missing or wrong")
    end
    local replies
    local received, problem = beat.read(request.body)
    if received then
      replies, problem = ledger:heartbeat(received)
    end
    if problem then
      return router.text(400, problem)
    end
    return router.json({ processes = replies })
  end

  return { { "GET", "/api/health", health }, { "POST", api.HEARTBEAT_PATH, heartbeat } }
end

---@param ledger synapsys.server.Ledger
---@return synapsys.server.Route[]
function api.operator_routes(ledger)
  local function list_processes()
    local entries = json.array()
    for id, process in ipairs(ledger.processes) do
      entries[id] = api.describe(process)
    end
    return router.json({ processes = entries })
  end

  local function command(request, id)
    local process, body = ledger.processes[tonumber(id)], json.decode(request.body)
    local desired = json.type(body) == "object" and body.desiredState
    if desired ~= "running" and desired ~= "stopping" then
      return router.text(400, 'the body must be {"desiredState":"running"} or "stopping"')
    elseif not process then
      return router.text(404, "no such process")
    elseif desired == "running" then
      ledger:start(process)
    else
      ledger:stop(process)
    end
    return 204
  end

  local function list_lines(request, id)
    local after = router.count(request, "after", 0)
    local limit = router.count(request, "limit", DEFAULT_PAGE)
    if not after then
      return router.text(400, "after must be a sequence number")
    elseif not limit or limit < 1 or limit > LARGEST_PAGE then
      return router.text(400, ("limit must be from 1 to %d"):format(LARGEST_PAGE))
    end
    local run = ledger.runs[id]
    if not run then
      return router.text(404, "no such execution: its id is the runId")
    end
    ledger.logs_read_at = native.now()
    local lines = json.array(run.log:read(run.log:position_after(after), limit))
    return router.json({ executionId = json.number(id), logs = lines })
  end

  return {
    { "GET", "/api/processes", list_processes },
    { "PUT", "/api/processes/{id}/desired-state", command },
    { "GET", "/api/executions/{id}/logs", list_lines },
  }
end

return api
