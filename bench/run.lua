-- Runs each benchmark in a process of its own, prints the table, and fails if a goal is missed.
-- A benchmark is a module whose function returns rows, as bench/measure.lua makes them.
local Child = require("spec.support.child")
local json = require("synapsys.json")
local system = require("spec.support.system")

local BOTH = { "lua5.4", "luajit" }
local BENCHMARKS = {
  { "capture", BOTH },
  { "logs", BOTH },
  { "calls", BOTH },
  { "scopes", BOTH },
  { "latency", BOTH },
  { "children", BOTH },
  { "requests", BOTH },
  { "beats", { "lua5.4" } },
  { "growth", { "lua5.4" } },
  { "hosts", { "lua5.4" } },
  { "json", BOTH },
  { "cheetah_client", BOTH },
  { "cheetah_node", { "lua5.4" } },
}

local SCRIPT =
  [[io.stderr:write("ROWS ", assert(require("synapsys.json").encode(require("bench.%s")())))]]

local function rows_of(name, vm)
  local child = Child.start(
    { "sh", "-c", 'exec "$@" >/dev/null', "sh", vm, "-e", SCRIPT:format(name) },
    {
      env = { SPEC_LUA = vm, LUA_CPATH = ("%s/build/%s/?.so;;"):format(system.root, vm) },
    }
  )
  local status, output = child:wait(900), child:stderr()
  child:close()
  assert(status == 0, output)
  return assert(json.decode(output:match(".*ROWS (.*)")))
end

local function figure(value)
  return ("%." .. (math.abs(value) >= 100 and "0f" or "3g")):format(value)
end

-- Returns the table's line, and whether the row meets its goal.
local function judge(row, vm)
  local unit = " " .. row.unit
  local score, suffix = row.ratio or row.excess or row.measured, row.ratio and "×" or unit
  local met = score <= (row.at_most or math.huge) and score >= (row.at_least or -math.huge)
  local sign = row.excess and "+" or ""
  local goal = row.at_most and "≤ " .. sign .. row.at_most .. suffix
    or row.at_least and "≥ " .. row.at_least .. suffix
  local cells = {
    row.what .. (vm and (vm == "luajit" and ", LuaJIT" or ", 5.4") or ""),
    row.floor and figure(row.floor) .. unit or "",
    figure(row.measured) .. unit,
    row.floor and (score >= 0 and sign or "") .. ("%.2f"):format(score) .. suffix or "",
    goal and goal .. (met and "" or " **missed**") or "",
  }
  return "| " .. table.concat(cells, " | ") .. " |", met
end

local chosen, misses, ran = " " .. table.concat(arg, " ") .. " ", 0, false
print("| What | Floor | Measured | Result | Goal |\n| --- | --- | --- | --- | --- |")
for _, benchmark in ipairs(BENCHMARKS) do
  local name, vms = benchmark[1], benchmark[2]
  for _, vm in ipairs((#arg == 0 or chosen:find(" " .. name .. " ", 1, true)) and vms or {}) do
    for _, row in ipairs(rows_of(name, vm)) do
      local line, met = judge(row, #vms > 1 and vm)
      print(line)
      misses, ran = misses + (met and 0 or 1), true
    end
  end
end
assert(ran, "no such benchmark")
print(("\n%d goal%s missed"):format(misses, misses == 1 and "" or "s"))
os.exit(misses == 0)
