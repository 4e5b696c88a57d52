-- Holds what reached Core against what the worker printed.
local Audit = {}
Audit.__index = Audit

local LINE = "^(job%d+) (%d+) (%d+) (%a+)$"

function Audit.new()
  return setmetatable({ runs = {}, acks = {}, states = {}, last_words = {}, problems = {} }, Audit)
end

function Audit:require(holds, ...)
  if not holds then
    self.problems[#self.problems + 1] = string.format(...)
  end
end

local function run_of(self, id)
  self.runs[id] = self.runs[id]
    or { seen = {}, latest = 0, unconfirmed = {}, printed = 0, stored = 0, notified = 0 }
  return self.runs[id]
end

local function file_line(self, id, message)
  local run = run_of(self, id)
  local name, printed_id, number, word = message:match(LINE)
  local dropped = message:match("^%[Synapsys%] dropped (%d+) log line")
  if number then
    self:require(printed_id == id, "a line of run %s was filed under run %s", printed_id, id)
    self:require(tonumber(number) > run.latest, "run %s: line %s came out of order", id, number)
    run.latest, run.stored = tonumber(number), run.stored + 1
    self.last_words[name] = word
  elseif dropped then
    run.notified = run.notified + tonumber(dropped)
  else
    self:require(message:find("planned failure$"), "run %s has the stray line %q", id, message)
    run.stored = run.stored + 1
  end
end

-- Takes each beat that Core stores. Returns a function to call if the worker has learnt of that.
function Audit:on_beat(beat)
  local runs = {}
  for _, process in ipairs(beat.processes) do
    local name = process.name
    self:require(process.ackToken >= (self.acks[name] or 0), "%s: ackToken fell", name)
    self.acks[name], self.states[name] = process.ackToken, process.currentState
  end
  for index, line in ipairs(beat.logs or {}) do
    local id = type(line.runId) == "number" and ("%d"):format(line.runId) or tostring(line.runId)
    local run = run_of(self, id)
    local before = run.seen[line.sequence]
    if before then
      self:require(before == line.message, "run %s: two lines share number %d", id, line.sequence)
    else
      run.seen[line.sequence] = line.message
      file_line(self, id, line.message)
    end
    runs[index], run.unconfirmed[line.sequence] = run, true
  end
  return function()
    for index, run in ipairs(runs) do
      run.unconfirmed[beat.logs[index].sequence] = nil
    end
  end
end

local function read_output(self, output)
  local under_way, began = {}, 0
  for line in output:gmatch("[^\n]+") do
    local name, id, _, word = line:match(LINE)
    local run = run_of(self, id)
    if word == "begins" then
      self:require(not under_way[name], "%s: run %s overlapped %s", name, id, under_way[name])
      self:require(run.printed == 0, "%s: run %s ran twice", name, id)
      under_way[name], began = id, began + 1
    end
    self:require(under_way[name] == id, "%s: run %s printed outside its turn", name, id)
    under_way[name] = word ~= "ends" and id or nil
    run.printed = run.printed + (word == "fails" and 2 or 1) -- the SDK logs the failure too
  end
  self:require(not next(under_way), "%s never ended", next(under_way))
  return began
end

-- Returns the totals.
function Audit:conclude(output)
  local totals = { runs = read_output(self, output) }
  for id, run in pairs(self.runs) do
    -- A line that Core stored, but whose reply was lost, may be counted as dropped as well.
    local unconfirmed = 0
    for _ in pairs(run.unconfirmed) do
      unconfirmed = unconfirmed + 1
    end
    local surplus = run.stored + run.notified - run.printed
    self:require(surplus >= 0, "run %s: %d lines vanished uncounted", id, -surplus)
    self:require(surplus <= unconfirmed, "run %s: %d lines too many were counted", id, surplus)
    for _, figure in ipairs({ "printed", "stored", "notified" }) do
      totals[figure] = (totals[figure] or 0) + run[figure]
    end
  end
  return totals
end

return Audit
