--- A run's output as the console reads it. A line is addressed by its position, which counts from
--- 0 and includes the lines that have been trimmed, so that it stays the same after a trim.
local json = require("synapsys.json")
local router = require("synapsys.server.router")
local terminal = require("synapsys.server.terminal")

local output = {}

local LARGEST_WINDOW = 1000
-- A search goes on over several requests, so that heartbeats are served in between.
local SEARCHED_AT_ONCE = 20000
local CHARACTER = "[^\128-\191][\128-\191]*"

--- The kept positions among those that `from` and `count` ask for. The last is not included.
---@param log synapsys.server.Log
---@param request synapsys.server.Request
---@param most number
---@return integer first
---@return integer stop
local function range(log, request, most)
  local kept_end = log.dropped + #log.order
  local from = math.min(router.count(request, "from", 0) or 0, kept_end)
  local count = math.min(router.count(request, "count", kept_end) or 0, kept_end, most)
  local first = math.max(from, log.dropped)
  return first, math.max(first, math.min(from + count, kept_end))
end

---@param log synapsys.server.Log
---@param first integer
---@param stop integer
---@return table[]
local function read(log, first, stop)
  return log:read(first - log.dropped + 1, stop - first)
end

--- Lines to draw.
---@param run synapsys.server.Run
---@param request synapsys.server.Request
function output.window(run, request)
  local first, stop = range(run.log, request, LARGEST_WINDOW)
  local lines = json.array(read(run.log, first, stop))
  for _, line in ipairs(lines) do
    line.spans = json.array((terminal.spans(line.message, run.log.styles[line.sequence])))
    line.message = nil
  end
  return router.json({ from = first, lines = lines })
end

--- Lua knows the cases of ASCII alone, so the page sends those of the other letters that it seeks:
--- each capital, followed by its small letter.
---@param cases string
---@return fun(text: string): string
local function lowerer(cases)
  local small = {}
  for capital, letter in cases:gmatch("(" .. CHARACTER .. ")(" .. CHARACTER .. ")") do
    small[capital] = letter
  end
  return next(small) == nil and string.lower
    or function(text)
      return (text:lower():gsub("[\194-\244][\128-\191]*", small))
    end
end

--- The positions of the lines that hold `text` in either case, and where to search on from.
---@param run synapsys.server.Run
---@param request synapsys.server.Request
function output.matches(run, request)
  local first, stop = range(run.log, request, SEARCHED_AT_ONCE)
  local lower, positions = lowerer(request.query.cases or ""), json.array()
  local sought = lower(request.query.text or "")
  for index, line in ipairs(read(run.log, first, stop)) do
    if lower(terminal.plain(line.message)):find(sought, 1, true) then
      positions[#positions + 1] = first + index - 1
    end
  end
  return router.json({ positions = positions, next = stop })
end

--- The lines as plain text. With `stamped`, each begins with its time and its stream.
---@param run synapsys.server.Run
---@param request synapsys.server.Request
function output.text(run, request)
  local first, stop = range(run.log, request, math.huge)
  local pages = {}
  for from = first, stop - 1, LARGEST_WINDOW do
    local texts = {}
    for index, line in ipairs(read(run.log, from, math.min(stop, from + LARGEST_WINDOW))) do
      local stamp = request.query.stamped and line.timestamp .. " " .. line.source .. " " or ""
      texts[index] = stamp .. terminal.plain(line.message) .. "\n"
    end
    pages[#pages + 1] = table.concat(texts)
  end
  return 200, table.concat(pages), router.headers("text/plain; charset=utf-8")
end

return output
