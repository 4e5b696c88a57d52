--- Lines for the application's log. They are never captured, and never hold a credential.
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local secrets = require("synapsys.base.secrets")
local stdlib = require("synapsys.base.stdlib")

local conceal = secrets.conceal

---@alias synapsys.Sink fun(level: synapsys.Level, message: string)

---@class synapsys.Log
---@field private threshold integer
---@field private logger? synapsys.Sink the application's
---@field private host_sink? synapsys.Sink
local Log = {}
Log.__index = Log

local RANKS = { debug = 1, info = 2, warn = 3, error = 4, silent = 5 }

---@type synapsys.Sink
local function to_stderr(_, message)
  if native.stderr_is_broken() then -- SIGPIPE would end the host
    return
  end
  local stream = stdlib.io and stdlib.io.stderr
  if stream then
    stream:write(message .. "\n")
  else
    native.write_stderr(message .. "\n")
  end
end

Log.conceal = conceal

---@param level synapsys.Level|"silent"
---@param logger? synapsys.Sink
---@return synapsys.Log
function Log.new(level, logger)
  return setmetatable({ threshold = RANKS[level], logger = logger }, Log)
end

--- Where lines go, instead of stderr, when the application has named no logger.
---@param sink? synapsys.Sink
function Log:use_host(sink)
  self.host_sink = sink
end

---@return boolean
function Log:warns_on_stderr()
  return not self.logger and not self.host_sink and self.threshold <= RANKS.warn
end

---@param text string
---@return string
function Log:without_token(text)
  return conceal(text)
end

local RETURNED = {}

---@param logger synapsys.Sink
---@param level synapsys.Level
---@param line string
local function serve(logger, level, line)
  while true do
    logger(level, line)
    logger, level, line = coroutine.yield(RETURNED)
  end
end

--- Calls the logger in another coroutine, so that one that yields cannot suspend the SDK's caller.
--- A task keeps that coroutine for its next line. Tasks do not share one, as some hosts tie a
--- coroutine to the request or timer that made it.
---@param logger synapsys.Sink
---@param level synapsys.Level
---@param line string
---@param task? synapsys.Task|false
---@return string? problem
local function call_logger(logger, level, line, task)
  local thread = task and task.logger_thread
  if thread then
    task.logger_thread = false -- the logger may itself log
  end
  thread = thread or coroutine.create(serve)
  local resumed, outcome = coroutine.resume(thread, logger, level, line)
  if outcome ~= RETURNED then
    return resumed and "it yielded" or errors.describe(outcome)
  elseif task then
    task.logger_thread = thread
  end
end

---@private
---@param level synapsys.Level
---@param line string
---@param task? synapsys.Task|false
function Log:deliver(level, line, task)
  line = conceal(line)
  if self.logger then
    local _, problem = current.pcall_muted(call_logger, self.logger, level, line, task)
    if not problem then
      return
    end
    line = conceal(line .. " (the logger failed: " .. errors.describe(problem) .. ")")
  end
  current.pcall_muted(self.host_sink or to_stderr, level, line)
end

--- One of the SDK's own lines.
---@param level synapsys.Level
---@param message string
function Log:write(level, message)
  if RANKS[level] >= self.threshold then
    self:deliver(level, "[Synapsys] " .. message)
  end
end

--- A line that a body wrote. Silencing the SDK does not silence the application.
---@param level synapsys.Level
---@param process_name string
---@param message string
---@param task? synapsys.Task the caller
function Log:relay(level, process_name, message, task)
  if level ~= "debug" or self.logger or self.threshold == RANKS.debug then
    self:deliver(level, "[" .. process_name .. "] " .. message, task or current.find())
  end
end

return Log
