-- Lays rows out as Markdown tables, with a column for each VM or host, and counts missed goals.
-- A row has:
--   what               its name, which may end in ", against" and the name of its floor
--   measured, unit     the figure
--   floor              in the same unit, with `ratio`, `excess` or both
--   at_most, at_least  a goal for the ratio, or else the excess, or else the figure
--   column, heading    where it goes, if not under its VM and its benchmark's heading
local Report = {}
Report.__index = Report

local HEADLINES = "At a glance"

local function figure(value)
  return ("%." .. (math.abs(value) >= 100 and "0f" or "3g")):format(value)
end

local function signed(value)
  local size = math.abs(value)
  return (value < 0 and "−" or "+") .. (size < 1 and ("%.2f"):format(size) or figure(size))
end

local function goal_of(row)
  local limit = row.at_most or row.at_least
  if limit then
    local amount = row.ratio and limit .. "×"
      or (row.excess and "+" or "") .. limit .. " " .. row.unit
    return (row.at_most and "≤ " or "≥ ") .. amount
  end
end

local function meets_goal(row)
  local score = row.ratio or row.excess or row.measured
  return score <= (row.at_most or math.huge) and score >= (row.at_least or -math.huge)
end

local function cell_of(row)
  local results = {}
  results[#results + 1] = row.excess and signed(row.excess) .. " " .. row.unit
  results[#results + 1] = row.ratio and ("%.2f×"):format(row.ratio)
  local text = figure(row.measured) .. " " .. row.unit
  if row.floor then
    text = ("%s (%s against %s)"):format(table.concat(results, ", "), text, figure(row.floor))
  end
  return text .. (meets_goal(row) and "" or " **missed**")
end

-- The entry of that name in a list that keeps the order of first use.
local function entry(list, name)
  if not list[name] then
    list[name] = { name = name }
    list[#list + 1] = list[name]
  end
  return list[name]
end

local function is_headline(benchmark, what)
  for _, beginning in ipairs(benchmark.headlines or {}) do
    if what:sub(1, #beginning) == beginning then
      return true
    end
  end
  return false
end

function Report.new()
  local sections = {}
  entry(sections, HEADLINES)
  return setmetatable({ sections = sections, misses = 0 }, Report)
end

function Report:add(benchmark, vm_name, row)
  local heading = is_headline(benchmark, row.what) and HEADLINES or row.heading or benchmark.heading
  local section, column = entry(self.sections, heading), row.column or vm_name
  if not section.columns then
    section.columns = {}
    entry(section.columns, "Lua 5.4") -- it comes first wherever it is used
  end
  entry(section.columns, column)
  local line = entry(section, row.what)
  line.cells, line.goals = line.cells or {}, line.goals or {}
  line.cells[column], line.goals[column] = cell_of(row), goal_of(row)
  self.misses = self.misses + (meets_goal(row) and 0 or 1)
end

-- One goal if every column has the same, and otherwise each with its column's name.
local function goals_of(line, columns)
  local named, kinds = {}, {}
  for _, column in ipairs(columns) do
    local goal = line.goals[column.name]
    if line.cells[column.name] then
      entry(kinds, goal or "")
      named[#named + 1] = goal and goal .. " on " .. column.name
    end
  end
  return #kinds == 1 and kinds[1].name or table.concat(named, ", ")
end

local function table_of(section)
  local grid = { { "What", "Floor" }, {} }
  for _, column in ipairs(section.columns) do
    table.insert(grid[1], column.name)
  end
  table.insert(grid[1], "Goal")
  for _, line in ipairs(section) do
    local what, floor = line.name:match("^(.*), against (.*)$")
    local cells = { what or line.name, floor or "" }
    for _, column in ipairs(section.columns) do
      cells[#cells + 1] = line.cells[column.name] or ""
    end
    cells[#cells + 1] = goals_of(line, section.columns)
    grid[#grid + 1] = cells
  end

  local lines = {}
  for place in ipairs(grid[1]) do
    local used = false
    for index = 3, #grid do
      used = used or grid[index][place] ~= ""
    end
    for index, cells in ipairs(used and grid or {}) do
      lines[index] = (lines[index] or "|") .. " " .. (cells[place] or "---") .. " |"
    end
  end
  return table.concat(lines, "\n")
end

function Report:text()
  local parts = {}
  for _, section in ipairs(self.sections) do
    parts[#parts + 1] = section[1] and ("## %s\n\n%s\n"):format(section.name, table_of(section))
  end
  return table.concat(parts, "\n")
end

return Report
