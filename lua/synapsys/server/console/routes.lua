--- The console's files, and the views that it and the terminal commands poll. They only pass on
--- what the ledger has decided. Run ids are strings here, for JavaScript.
local json = require("synapsys.json")
local native = require("synapsys.native")
local output = require("synapsys.server.console.output")
local router = require("synapsys.server.router")
local terminal = require("synapsys.server.terminal")

local ASSET_FOLDER = debug.getinfo(1, "S").source:match("^@(.*)routes%.lua$") .. "assets/"
local ASSETS = [[
  icon.svg theme.css page.css run.css output.css ansi.css
  clipboard.js common.js log.js main.js output.js place.js processes.js runs.js search.js
]]
local CONTENT_TYPES = {
  html = "text/html; charset=utf-8",
  css = "text/css",
  js = "text/javascript",
  svg = "image/svg+xml",
}

---@param path string
---@param name string
---@return synapsys.server.Route
local function asset_route(path, name)
  local file = assert(io.open(ASSET_FOLDER .. name, "rb"))
  local body, headers = file:read("*a"), router.headers(CONTENT_TYPES[name:match("%a+$")])
  file:close()
  return {
    "GET",
    path,
    function()
      return 200, body, headers
    end,
  }
end

---@param text? string
---@return synapsys.server.Span[]?
local function styled(text)
  return text and json.array((terminal.spans(text)))
end

---@param process synapsys.server.Process
local function process_view(process)
  local run, state, can_start, can_stop = process.runs[#process.runs], process:status()
  return {
    id = process.id,
    worker = process.worker.id,
    name = process.name,
    type = process.type,
    state = state,
    canStart = can_start,
    canStop = can_stop,
    percent = state == "running" and run and run.progress and run.progress.percent or nil,
  }
end

---@param a table
---@param b table
---@return boolean
local function differ(a, b)
  return a.state ~= b.state
    or a.percent ~= b.percent
    or a.type ~= b.type
    or a.canStart ~= b.canStart
    or a.canStop ~= b.canStop
end

---@param run synapsys.server.Run
local function run_summary(run)
  local view = run:status() --[[@as table]]
  view.id, view.asked = run.id, run.asked
  return view
end

---@param run synapsys.server.Run
local function show_run(run)
  local view, outcome, progress, at_least = run_summary(run), run.outcome, run:how_far()
  view.progress = progress
    and {
      atLeast = at_least,
      percent = progress.percent,
      done = progress.done,
      total = progress.total,
      message = styled(progress.message),
    }
  view.result = outcome and outcome.kind == "result" and outcome.text or nil
  if view.state == "failed" then
    local failure = run:failure()
    local text, traceback = styled(failure.text), styled(failure.traceback)
    view.error = text and { code = failure.code, text = text, traceback = traceback }
  end
  view.output = {
    first = run.log.dropped,
    count = #run.log.order,
    undelivered = run.undelivered,
    notices = run.notices,
  }
  return router.json(view)
end

--- Lists the workers, and the processes that look different than at the caller's version.
---@param ledger synapsys.server.Ledger
---@return synapsys.server.Action
local function state_action(ledger)
  local epoch, version, last_seen = native.random_id(), 0, {}
  return function(request)
    local since = request.query.epoch == epoch and router.count(request, "since", 0) or 0
    local workers, processes = json.array(), json.array()
    ledger:check_workers()
    version = version + 1
    for id, worker in ipairs(ledger.workers) do
      workers[id] = { id = id, name = worker.name, host = worker.host, online = worker.online }
    end
    for id, process in ipairs(ledger.processes) do
      local view, seen = process_view(process), last_seen[id]
      if not seen or differ(view, seen.view) then
        seen = { view = view, version = version }
        last_seen[id] = seen
      end
      processes[#processes + 1] = seen.version > since and view or nil
    end
    local state = { epoch = epoch, version = version, workers = workers, processes = processes }
    return router.json(state)
  end
end

---@param process synapsys.server.Process
local function list_runs(process)
  local runs = json.array()
  for index, run in ipairs(process.runs) do
    runs[#process.runs + 1 - index] = run_summary(run)
  end
  return router.json({ runs = runs })
end

---@param ledger synapsys.server.Ledger
---@return synapsys.server.Route[]
return function(ledger)
  --- Unlike Core's own route, it refuses a start that would begin no run, and names the new one.
  ---@param process synapsys.server.Process
  local function start(process)
    local state, can_start = process:status()
    if not can_start then
      local why = state == "offline" and "offline"
        or state == "stopping" and "still stopping"
        or "already " .. state
      return router.text(409, ("%s is %s"):format(process.name, why))
    end
    return router.json({ run = ledger:start(process) })
  end

  local function of_process(action)
    return function(_, id)
      local process = ledger.processes[tonumber(id)]
      if not process then
        return router.text(404, "no such process")
      end
      ledger:check_workers()
      return action(process)
    end
  end

  local function of_run(action)
    return function(request, id)
      if not ledger.runs[id] then
        return router.text(404, "no such run")
      end
      ledger:check_workers()
      return action(ledger.runs[id], request)
    end
  end

  local routes = {
    { "GET", "/console/state", state_action(ledger) },
    { "GET", "/console/processes/{id}/runs", of_process(list_runs) },
    { "POST", "/console/processes/{id}/start", of_process(start) },
    { "GET", "/console/runs/{id}", of_run(show_run) },
    { "GET", "/console/runs/{id}/lines", of_run(output.window) },
    { "GET", "/console/runs/{id}/matches", of_run(output.matches) },
    { "GET", "/console/runs/{id}/log.txt", of_run(output.text) },
    asset_route("/", "index.html"),
  }
  for name in ASSETS:gmatch("%S+") do
    routes[#routes + 1] = asset_route("/console/" .. name, name)
  end
  return routes
end
