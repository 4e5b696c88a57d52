--- The lines of every run, under one budget of bytes.
local terminal = require("synapsys.server.terminal")

local logs = {}

-- About what Lua spends on a line beside its text.
local LINE_OVERHEAD = 64
-- Trimming walks every log, so it frees enough to be rare.
local KEPT_AFTER_TRIM = 0.9

---@class synapsys.server.Log
---@field dropped integer lines that the budget took
---@field order integer[] the sequence numbers; ascending after `sort`
---@field styles table<integer, synapsys.server.Style> by sequence, where a colour carries over
---@field package style? synapsys.server.Style what the last line left in force
---@field package lines table<integer, string> packed, by sequence
---@field package shuffled boolean
---@field package floor integer no sequence up to this one is kept any more
---@field package bytes integer
local Log = {}
Log.__index = Log

---@return synapsys.server.Log
function logs.new_log()
  return setmetatable(
    { order = {}, lines = {}, styles = {}, shuffled = false, floor = 0, bytes = 0, dropped = 0 },
    Log
  )
end

---@package
function Log:sort()
  if self.shuffled then
    table.sort(self.order)
    self.shuffled = false
  end
end

--- The position of the first line whose sequence is above `after`.
---@param after integer
---@return integer
function Log:position_after(after)
  self:sort()
  local low, high = 1, #self.order + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if self.order[middle] > after then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

--- Up to `count` lines from a position on, in order of sequence.
---@param first integer
---@param count number
---@return table[]
function Log:read(first, count)
  self:sort()
  local found = {}
  for position = first, math.min(#self.order, first + count - 1) do
    local sequence = self.order[position]
    local source, level, timestamp, message = self.lines[sequence]:match("^(.)(.)(%S+) (.*)$")
    found[#found + 1] = {
      sequence = sequence,
      timestamp = timestamp,
      source = source == "o" and "stdout" or "stderr",
      level = level == "i" and "info" or "error",
      message = message,
    }
  end
  return found
end

--- Drops the oldest lines until at most `bytes` are held.
---@package
---@param bytes number
function Log:trim(bytes)
  self:sort()
  local kept = {}
  for _, sequence in ipairs(self.order) do
    if self.bytes > bytes then
      self.bytes = self.bytes - #self.lines[sequence] - LINE_OVERHEAD
      self.lines[sequence], self.styles[sequence] = nil, nil
      self.floor, self.dropped = sequence, self.dropped + 1
    else
      kept[#kept + 1] = sequence
    end
  end
  self.order = kept
end

---@class synapsys.server.LogStore
---@field private budget number
---@field private bytes integer
---@field private members table<synapsys.server.Log, true>
local Store = {}
Store.__index = Store

---@param budget number in bytes
---@return synapsys.server.LogStore
function logs.new_store(budget)
  return setmetatable({ budget = budget, bytes = 0, members = {} }, Store)
end

--- Cuts the largest logs down to one size, so that a chatty run never costs a quiet one its lines.
---@private
function Store:trim()
  local members = {}
  for log in pairs(self.members) do
    members[#members + 1] = log
  end
  table.sort(members, function(a, b)
    return a.bytes < b.bytes
  end)
  self.bytes = 0
  for index, log in ipairs(members) do
    local share = (self.budget * KEPT_AFTER_TRIM - self.bytes) / (#members - index + 1)
    if log.bytes > share then
      log:trim(share)
    end
    self.bytes = self.bytes + log.bytes
  end
end

--- Files a line, unless its sequence has been seen.
---@param log synapsys.server.Log
---@param line synapsys.server.Line
---@return boolean filed
function Store:add(log, line)
  local sequence, order = line.sequence, log.order
  if log.lines[sequence] or sequence <= log.floor then
    return false
  end
  log.styles[sequence] = log.style
  if line.message:find("\27", 1, true) then
    log.style = select(2, terminal.spans(line.message, log.style))
  end
  local packed = (line.source == "stdout" and "o" or "e")
    .. (line.level == "info" and "i" or "e")
    .. line.timestamp
    .. " "
    .. line.message
  local count, bytes = #order, #packed + LINE_OVERHEAD
  log.shuffled = log.shuffled or (count > 0 and sequence < order[count])
  order[count + 1], log.lines[sequence] = sequence, packed
  log.bytes, self.bytes, self.members[log] = log.bytes + bytes, self.bytes + bytes, true
  if self.bytes > self.budget then
    self:trim()
  end
  return true
end

--- Gives a log's share of the budget back.
---@param log synapsys.server.Log
function Store:forget(log)
  self.bytes, self.members[log] = self.bytes - log.bytes, nil
end

return logs
