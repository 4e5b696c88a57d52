--- Where a worker without `returns` puts progress: in the run's log, at most once an interval.
local errors = require("synapsys.base.errors")

---@class synapsys.ProgressLog
---@field private handle any the native run
---@field private pending synapsys.Pending
---@field private interval number
---@field private now fun(): number
---@field private due number
---@field private timer? synapsys.Wait
---@field private unlogged boolean
---@field private done any
---@field private total any
---@field private percent any
---@field private message any
local ProgressLog = {}
ProgressLog.__index = ProgressLog

-- Soon enough to show that it works, and late enough that a brief run logs only its last.
local FIRST_DELAY = 0.25

---@param run synapsys.Run
---@return synapsys.ProgressLog
function ProgressLog.new(run)
  return setmetatable({
    handle = run.handle,
    pending = run.pending,
    interval = run.settings.heartbeat_interval,
    now = run.scheduler.now,
    due = run.scheduler.now() + FIRST_DELAY,
    unlogged = false,
  }, ProgressLog)
end

---@param value any
---@return string
local function show(value)
  return type(value) == "number" and ("%.14g"):format(value) or errors.describe(value)
end

---@private
---@return string
function ProgressLog:text()
  local done, total, percent = self.done, self.total, self.percent
  if percent == nil and type(done) == "number" and type(total) == "number" and total > 0 then
    percent = math.floor(done * 100 / total)
  end
  local amount = done ~= nil and show(done) .. (total ~= nil and " of " .. show(total) or "")
  if percent ~= nil then
    amount = amount and ("%s (%s%%)"):format(amount, show(percent)) or show(percent) .. "%"
  end
  local parts = { "[Synapsys] progress" }
  parts[#parts + 1] = amount or (total ~= nil and "? of " .. show(total)) or nil
  parts[#parts + 1] = self.message ~= nil and show(self.message) or nil
  return table.concat(parts, ": ")
end

--- Logs the latest report now, unless it has been logged.
function ProgressLog:flush()
  if self.timer then
    self.pending:cancel(self.timer)
    self.timer = nil
  end
  if self.unlogged then
    self.unlogged, self.due = false, self.now() + self.interval
    self.handle:log(false, self:text())
  end
end

---@param progress table
function ProgressLog:report(progress)
  local done, total, percent, message =
    progress.done, progress.total, progress.percent, progress.message
  if done == nil and total == nil and percent == nil and message == nil then
    return
  end
  self.done, self.total, self.percent, self.message = done, total, percent, message
  self.unlogged = true
  local wait = self.due - self.now()
  if wait <= 0 then
    self:flush() -- the timer cannot fire while a body holds the VM
  elseif not self.timer then
    self.timer = self.pending:after(wait, function()
      self:flush()
    end)
  end
end

return ProgressLog
