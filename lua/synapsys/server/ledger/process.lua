--- One process as Core knows it: the command to deliver, and its runs.
local beat = require("synapsys.server.ledger.beat")
local json = require("synapsys.json")

local ENDED = { idle = true, failed = true }
-- Up to here every VM can count on from a worker's token.
local LARGEST_TOKEN = 2 ^ 52

---@class synapsys.server.Process
---@field id integer
---@field name string
---@field worker synapsys.server.Worker
---@field type string
---@field state string
---@field ack synapsys.server.Int64
---@field desired string
---@field token integer
---@field runs synapsys.server.Run[] oldest first
---@field touched integer milliseconds since the epoch
---@field beat integer the number of its worker's last beat that listed it
---@field private open synapsys.server.Run[] the runs that have not ended, oldest first
local Process = {}
Process.__index = Process

---@param id integer
---@param name string
---@param worker synapsys.server.Worker
---@return synapsys.server.Process
function Process.new(id, name, worker)
  local process =
    { id = id, name = name, worker = worker, ack = 0, desired = "idle", token = 0, runs = {} }
  process.open = {}
  return setmetatable(process, Process)
end

---@param run synapsys.server.Run
function Process:start(run)
  self.token, self.desired = self.token + 1, "running"
  self:add_run(run, self.token)
end

---@param run synapsys.server.Run
---@param token integer of the command that started it
function Process:add_run(run, token)
  run.token = token
  self.runs[#self.runs + 1], self.open[#self.open + 1] = run, run
end

function Process:stop()
  self.token, self.desired = self.token + 1, "stopping"
  for _, run in ipairs(self.open) do
    run.stop_token = run.stop_token or self.token
  end
end

--- Removes the oldest run that is not under way, and returns it.
---@return synapsys.server.Run
function Process:forget_run()
  local state = self.runs[1].reported
  local run = table.remove(self.runs, (state == "running" or state == "stopping") and 2 or 1)
  for index, open in ipairs(self.open) do
    if open == run then
      table.remove(self.open, index)
      break
    end
  end
  return run
end

--- A worker that has outlived another Core ignores tokens up to its own, so count on from there.
--- A command that is still to be delivered gets a new token.
---@private
---@param ack integer
function Process:take_up_token(ack)
  local old, waiting = self.token, self.desired ~= "idle"
  self.token = waiting and ack + 1 or ack
  for _, run in ipairs(self.open) do
    run.token = run.reported == "starting" and run.token == old and self.token or run.token
    run.stop_token = run.stop_token == old and self.token or run.stop_token
  end
end

---@param report synapsys.server.Report
---@param now integer
function Process:observe(report, now)
  local ack, ended = beat.magnitude(report.ackToken), ENDED[report.currentState]
  self.type, self.state, self.ack = report.type, report.currentState, report.ackToken
  if ack > self.token and ack <= LARGEST_TOKEN then
    self:take_up_token(math.floor(ack))
  end
  if self.desired ~= "idle" and ack >= self.token and (ended or self.desired == "running") then
    self.desired = "idle"
  end
  for index = #self.open, 1, -1 do
    local run = self.open[index]
    run:observe(report, now)
    if run.ended then
      table.remove(self.open, index)
    elseif run.reported == "starting" and ended and run.token == self.token then
      run.began = now
    end
  end
end

--- Whether its worker is beating, and still lists it.
---@return boolean
function Process:is_online()
  return self.worker.online and self.beat == self.worker.beats
end

--- What an operator is told: what the worker last reported, or the command that it has yet to take.
---@return string state
---@return boolean can_start whether a start would begin a run
---@return boolean can_stop whether there is anything to stop or withdraw
function Process:status()
  local state = self.state
  if not self:is_online() then
    return "offline", false, self.desired == "running"
  elseif self.desired == "running" then
    return ENDED[state] and "starting" or state, false, true
  elseif self.desired == "stopping" and state == "running" then
    return "stopping", false, false
  end
  return state, state ~= "running", state == "running"
end

--- Its entry in a heartbeat's reply.
---@return table
function Process:reply()
  local run = self.runs[#self.runs]
  return {
    name = self.name,
    type = self.type,
    currentState = self.state,
    ackToken = self.ack,
    desiredState = self.desired,
    desiredToken = self.token,
    runId = run and json.number(run.id),
  }
end

return Process
