--- `synapsys ps`: a table of the processes of a running `synapsys dev`.
local Operator = require("synapsys.server.cli.operator")

local HEADINGS = { "WORKER", "PROCESS", "TYPE", "STATE", "PROGRESS" }

---@param text string
---@return integer
local function width_of(text)
  return select(2, text:gsub("[^\128-\191]", ""))
end

return Operator.command(function(operator)
  local rows, widths = { HEADINGS }, {}
  for index, process in ipairs(operator:processes(next)) do
    local percent = process.percent and ("%d%%"):format(process.percent) or ""
    rows[index + 1] = { process.workerName, process.name, process.type, process.state, percent }
  end
  for _, row in ipairs(rows) do
    for column, text in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, width_of(text))
    end
  end
  for _, row in ipairs(rows) do
    local cells = {}
    for column, text in ipairs(row) do
      cells[column] = text:gsub("%c", "?") .. (" "):rep(widths[column] - width_of(text))
    end
    print((table.concat(cells, "  "):match("^(.*%S)")))
  end
end)
