--- Lines for the application's log. They are never captured, and never hold the token.
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")

local find, sub = string.find, string.sub

---@alias synapsys.Sink fun(level: synapsys.Level, message: string)

---@class synapsys.Log
---@field private threshold integer
---@field private logger? synapsys.Sink the application's
---@field private host_sink? synapsys.Sink
---@field private conceal_token fun(text: string): string
local Log = {}
Log.__index = Log

local RANKS = { debug = 1, info = 2, warn = 3, error = 4, silent = 5 }

-- A shorter token is no secret, and hiding it would only garble messages.
local SHORTEST_SECRET = 4

---@type synapsys.Sink
local function to_stderr(_, message)
  if not native.stderr_is_broken() then -- or SIGPIPE would end the host
    io.stderr:write(message .. "\n")
  end
end

---@param text string
---@param secret any
---@return string
function Log.conceal(text, secret)
  if type(secret) ~= "string" or #secret < SHORTEST_SECRET or not find(text, secret, 1, true) then
    return text
  end
  local pieces, position = {}, 1
  while true do
    local first, last = find(text, secret, position, true)
    pieces[#pieces + 1] = sub(text, position, first and first - 1)
    if not first then
      return table.concat(pieces, "[token]")
    end
    position = last + 1
  end
end

---@param level synapsys.Level|"silent"
---@param logger? synapsys.Sink
---@param token? string
---@return synapsys.Log
function Log.new(level, logger, token)
  return setmetatable({
    threshold = RANKS[level],
    logger = logger,
    conceal_token = function(text)
      return Log.conceal(text, token)
    end,
  }, Log)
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
  return self.conceal_token(text)
end

--- In a coroutine of its own, so that a logger that yields cannot suspend the SDK's caller.
---@param logger synapsys.Sink
---@param level synapsys.Level
---@param line string
local function call_logger(logger, level, line)
  local thread = coroutine.create(function()
    logger(level, line)
  end)
  local ok, problem = coroutine.resume(thread)
  if not ok or coroutine.status(thread) ~= "dead" then
    error(ok and "it yielded" or problem, 0)
  end
end

---@private
---@param level synapsys.Level
---@param line string
function Log:deliver(level, line)
  if self.logger then
    local delivered, problem =
      current.pcall_muted(call_logger, self.logger, level, self.conceal_token(line))
    if delivered then
      return
    end
    line = line .. " (the logger failed: " .. errors.describe(problem) .. ")"
  end
  current.pcall_muted(self.host_sink or to_stderr, level, self.conceal_token(line))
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
function Log:relay(level, process_name, message)
  if level ~= "debug" or self.logger or self.threshold == RANKS.debug then
    self:deliver(level, "[" .. process_name .. "] " .. message)
  end
end

return Log
