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
---@field package logger? synapsys.Sink the application's
---@field package host_sink? synapsys.Sink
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

---@param outcome any what resuming the logger's coroutine gave instead of RETURNED
---@param thread thread
---@return string
local function explain(outcome, thread)
  local problem = coroutine.status(thread) == "dead" and errors.describe(outcome) or "it yielded"
  return conceal(" (the logger failed: " .. problem .. ")")
end

--- The logger runs in another coroutine, so that one that yields cannot suspend the SDK's caller.
--- A task keeps that coroutine for its next line. Tasks do not share one, as some hosts tie a
--- coroutine to the request or timer that made it.
---@param log synapsys.Log
---@param level synapsys.Level
---@param line string
---@param caller synapsys.Task|table an empty table outside any task
local function deliver(log, level, line, caller)
  line = conceal(line)
  local logger = log.logger
  if logger then
    local thread, output = caller.logger_thread or coroutine.create(serve), caller.output
    caller.logger_thread, caller.output = false, false -- the logger may itself log, or print
    local _, outcome = coroutine.resume(thread, logger, level, line)
    caller.output = output
    if outcome == RETURNED then
      caller.logger_thread = thread
      return
    end
    line = line .. explain(outcome, thread)
  end
  current.pcall_muted(log.host_sink or to_stderr, level, line)
end

--- One of the SDK's own lines.
---@param level synapsys.Level
---@param message string
function Log:write(level, message)
  if RANKS[level] >= self.threshold then
    pcall(deliver, self, level, "[Synapsys] " .. message, current.find() or {})
  end
end

--- A line that a body wrote. Silencing the SDK does not silence the application.
---@param level synapsys.Level
---@param process_name string
---@param message string
---@param task? synapsys.Task the caller
function Log:relay(level, process_name, message, task)
  if level ~= "debug" or self.logger or self.threshold == RANKS.debug then
    deliver(self, level, "[" .. process_name .. "] " .. message, task or current.find() or {})
  end
end

return Log
