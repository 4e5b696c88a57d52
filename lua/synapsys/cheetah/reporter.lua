--- Keeps a node up to date with a worker's processes, from its start to its shutdown.
local Delivery = require("synapsys.cheetah.delivery")
local json = require("synapsys.json")
local native = require("synapsys.native")
local snapshot = require("synapsys.cheetah.snapshot")

---@class synapsys.cheetah.Reporter
---@field private client synapsys.cheetah.Client
---@field private services synapsys.RunServices
---@field private processes synapsys.Process[]
---@field private report_due boolean
---@field private flushed? fun(): boolean set once the disconnect report is queued
---@field private waking? synapsys.Wait
---@field private wound_up? boolean
local Reporter = {}
Reporter.__index = Reporter

-- Changes that come together share one snapshot, and large snapshots are further apart.
local REPORT_DELAY, REPORT_DELAY_PER_PROCESS = 0.05, 0.0005
local FLUSH_PAUSE = 0.002

---@private
---@param trigger synapsys.cheetah.Trigger
---@return true? queued
---@return string? problem
function Reporter:send(trigger)
  local client, settings, is_change = self.client, self.services.settings, trigger == "event"
  local worker, processes = { name = settings.worker_name, host = settings.host }, json.array()
  for index, process in ipairs(self.processes) do
    local state, run_id = self.services.engine:state(index)
    processes[index] = { name = process.name, type = process.type, state = state, run_id = run_id }
  end
  local fields = { event_type = is_change and "processes_changed" or nil }
  local state = { worker = worker, processes = processes }
  local queued, problem, too_large = client:_report(trigger, state, fields, is_change)
  if too_large then
    state = snapshot.compact(worker, processes, client._delivery.encoding.limit or 0)
    queued, problem = client:_report(trigger, state, fields, is_change)
  end
  return queued, problem
end

---@private
---@param trigger synapsys.cheetah.Trigger
function Reporter:report(trigger)
  Delivery.attempt(self.services.log, "a state report", self.send, self, trigger)
end

--- So that a refusal is dealt with when it happens, not at the next message.
---@private
function Reporter:watch_refusals()
  local delivery = self.client._delivery
  local outbox = not delivery.closed and not self.services.pending.closed and delivery:open()
  if outbox then
    self.services.pending:watch(outbox:pollfd(), "r").on_over = function()
      delivery:collect_refusals()
      self:watch_refusals()
    end
  end
end

--- Sends the connect report.
---@param client synapsys.cheetah.Client
---@param services synapsys.RunServices
---@param processes synapsys.Process[]
---@return synapsys.cheetah.Reporter
function Reporter.new(client, services, processes)
  local self = { client = client, services = services, processes = processes, report_due = false }
  local reporter = setmetatable(self, Reporter)
  reporter:report("connect")
  reporter:watch_refusals()
  return reporter
end

function Reporter:on_change()
  if self.report_due then
    return
  end
  self.report_due = true
  local delay = REPORT_DELAY + REPORT_DELAY_PER_PROCESS * #self.processes
  self.services.pending:after(delay, function()
    self.report_due = false
    if not self.flushed then
      self:report("event")
    end
  end)
end

--- Sends the disconnect report beside the final beat. True once nothing is left to wait for.
---@param deadline number
---@param ask_again fun() is called when the answer may have changed
---@return boolean
function Reporter:wind_up(deadline, ask_again)
  if self.wound_up then
    return true
  elseif not self.flushed then
    self:report("disconnect")
    self.flushed = self.client._delivery:mark()
  end
  local flushed = self.flushed()
  self.wound_up = flushed or native.now() >= deadline
  local backlog = self.wound_up and not flushed and self.client._delivery:describe_backlog()
  if backlog then
    self.services.log:write("warn", backlog .. "; the client keeps trying until it is closed")
  elseif not self.wound_up and (not self.waking or self.waking.over) then
    self.waking = self.services.pending:after(FLUSH_PAUSE, ask_again)
  end
  return self.wound_up
end

return Reporter
