--- The worker option `returns`: each run as a Cheetah command. Nothing here may fail a run.
local Delivery = require("synapsys.cheetah.delivery")
local contract = require("synapsys.cheetah.contract")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")
local native = require("synapsys.native")

---@class synapsys.Returns
---@field private client synapsys.cheetah.Client
---@field private log synapsys.Log
---@field private reporter? synapsys.cheetah.Reporter
---@field private warned table<synapsys.Run, true>
local Returns = {}
Returns.__index = Returns

---@param client synapsys.cheetah.Client
---@param log synapsys.Log
---@param reporter? synapsys.cheetah.Reporter
---@return synapsys.Returns
function Returns.new(client, log, reporter)
  local warned = setmetatable({}, { __mode = "k" })
  return setmetatable({ client = client, log = log, reporter = reporter, warned = warned }, Returns)
end

function Returns:on_change()
  if self.reporter then
    self.reporter:on_change()
  end
end

---@param run synapsys.Run
function Returns:on_accepted(run)
  local stream = self.client.client_id .. "/" .. run.process.name
  if contract.is_kept_for_reports(stream) then
    stream = stream .. "/runs"
  end
  run.reply = self.client:command(run.id or native.random_id(), stream)
  self:on_change()
end

---@param run synapsys.Run
---@param problem string
function Returns:on_unsendable(run, problem)
  if not self.warned[run] then
    self.warned[run] = true
    run:report("warn", "could not report its progress", problem)
  end
end

---@param run synapsys.Run
---@param payload any
function Returns:progress(run, payload)
  local called, queued, problem, unencodable =
    pcall(run.reply._send, run.reply, "progress", payload, "latest")
  if not called or unencodable then
    self:on_unsendable(run, errors.describe(problem or queued))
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
    return reply:_fail_with(run.failure.value, run.timed_out and "timeout" or nil)
  elseif run.stop_reason then
    local details = { reason = run.stop_reason, result = value }
    return reply:_fail("stopped", "the run was ended by a " .. run.stop_reason, details)
  end
  return reply:_succeed(value)
end

---@param run synapsys.Run
function Returns:on_finished(run)
  if run.reply then
    local what = ("the outcome of '%s'"):format(run.process.name)
    Delivery.attempt(self.log, what, send_outcome, run)
  end
  self:on_change()
end

--- True once a shutdown has nothing left to wait for here.
---@param deadline number
---@param ask_again fun() is called when the answer may have changed
---@return boolean
function Returns:wind_up(deadline, ask_again)
  return not self.reporter or self.reporter:wind_up(deadline, ask_again)
end

return Returns
