--- The worker option `returns`: each run as a Cheetah command, and the processes as state reports.
--- Nothing that goes wrong here may fail a run.
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")
local native = require("synapsys.native")

---@class synapsys.Returns
---@field private client synapsys.cheetah.Client
---@field private services synapsys.RunServices
---@field private processes synapsys.Process[]
---@field private identity { name: string, host: string }
---@field private report_due boolean
---@field private warned table<synapsys.Run, true>
---@field private flushed? fun(): boolean set once the disconnect report is queued
---@field private waking? synapsys.Wait
---@field private wound_up? boolean
local Returns = {}
Returns.__index = Returns

-- Changes that come together share one snapshot, and large snapshots are further apart.
local REPORT_DELAY, REPORT_DELAY_PER_PROCESS = 0.05, 0.0005
local FLUSH_PAUSE = 0.002

---@private
---@param what string
---@param send function
---@return boolean
function Returns:attempt(what, send, ...)
  local called, queued, problem = pcall(send, ...)
  if not (called and queued) then
    local reason = errors.describe(called and problem or queued):gsub("^%[Synapsys%] ", "")
    self.services.log:write("error", ("%s did not go to Cheetah: %s"):format(what, reason))
  end
  return called and queued or false
end

---@private
---@param trigger synapsys.cheetah.Trigger
function Returns:report(trigger)
  local processes = json.array()
  for index, process in ipairs(self.processes) do
    local state, run_id = self.services.engine:state(index)
    processes[index] = { name = process.name, type = process.type, state = state, run_id = run_id }
  end
  local client, is_change = self.client, trigger == "event"
  local state = { worker = self.identity, processes = processes }
  local fields = { event_type = is_change and "processes_changed" or nil }
  self:attempt("a state report", client._report, client, trigger, state, fields, is_change)
end

--- So that a refusal is reported when it happens, not at the next message.
---@private
function Returns:watch_refusals()
  local delivery = self.client._delivery
  local outbox = not delivery.closed and not self.services.pending.closed and delivery:open()
  if outbox then
    self.services.pending:watch(outbox:pollfd(), "r").on_over = function()
      delivery:collect_refusals()
      self:watch_refusals()
    end
  end
end

---@param client synapsys.cheetah.Client
---@param services synapsys.RunServices
---@param processes synapsys.Process[]
---@return synapsys.Returns
function Returns.new(client, services, processes)
  local returns = setmetatable({
    client = client,
    services = services,
    processes = processes,
    identity = { name = services.settings.worker_name, host = services.settings.host },
    report_due = false,
    warned = setmetatable({}, { __mode = "k" }),
  }, Returns)
  returns:report("connect")
  returns:watch_refusals()
  return returns
end

function Returns:on_change()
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

---@param run synapsys.Run
function Returns:on_accepted(run)
  local stream = self.client.client_id .. "/" .. run.process.name
  run.reply = self.client:command(run.id or native.random_id(), stream)
  self:on_change()
end

---@param run synapsys.Run
---@param payload any
function Returns:progress(run, payload)
  local called, queued, problem, unencodable =
    pcall(run.reply._send, run.reply, "progress", payload)
  if (not called or unencodable) and not self.warned[run] then
    self.warned[run] = true
    run:report("warn", "could not report its progress", errors.describe(problem or queued))
  end
end

---@param run synapsys.Run
---@return true? queued
---@return string? problem
local function send_outcome(run)
  local reply = run.reply --[[@as synapsys.cheetah.Reply]]
  local value = run.result
  if value ~= nil and json.type(value) ~= "object" then
    value = { value = value }
  end
  if run.failure then
    return reply:_fail_with(run.failure.value, function(err)
      return run.log:without_token(errors.describe(err))
    end)
  elseif run.stop_reason then
    local details = { reason = run.stop_reason, result = value }
    return reply:_fail("stopped", "the run was ended by a " .. run.stop_reason, details)
  end
  return reply:_succeed(value)
end

---@param run synapsys.Run
function Returns:on_finished(run)
  if run.reply then
    self:attempt(("the outcome of '%s'"):format(run.process.name), send_outcome, run)
  end
  self:on_change()
end

--- Sends the disconnect report beside the final beat. True once nothing is left to wait for.
---@param deadline number
---@param ask_again fun() is called when the answer may have changed
---@return boolean
function Returns:wind_up(deadline, ask_again)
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

return Returns
