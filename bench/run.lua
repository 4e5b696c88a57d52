-- Runs each benchmark in a process of its own, prints the tables of docs/performance.md, and fails
-- if a goal is missed or a benchmark breaks. A benchmark is a module whose function returns rows.
local Child = require("spec.support.child")
local Report = require("bench.report")
local contents = require("bench.contents")
local json = require("synapsys.json")
local native = require("synapsys.native")
local system = require("spec.support.system")

local LONGEST_SECONDS = 300
local VM_NAMES = { ["lua5.4"] = "Lua 5.4", luajit = "LuaJIT" }
local SCRIPT =
  [[io.stderr:write("ROWS ", assert(require("synapsys.json").encode(require("bench.%s")())))]]

-- It gets a process group, so that the servers of one that breaks cannot slow down the next.
local function rows_of(name, vm)
  local child = Child.start(
    { "setsid", "sh", "-c", 'exec "$@" >/dev/null', "sh", vm, "-e", SCRIPT:format(name) },
    { env = { SPEC_LUA = vm, LUA_CPATH = ("%s/build/%s/?.so;;"):format(system.root, vm) } }
  )
  local deadline = native.now() + LONGEST_SECONDS
  while not child:status() and native.now() < deadline do
    native.sleep(0.25) -- more often would disturb what is being timed
  end
  local status, output = child:status(), child:stderr()
  system.shell("kill -s KILL -- -" .. child.pid)
  child:close()
  if status ~= 0 then
    return nil, (status and "it exited with status " .. status or "it hung") .. "\n" .. output
  end
  return json.decode(output:match(".*ROWS (.*)"))
end

local function chosen(names)
  local by_name, benchmarks = {}, {}
  for _, benchmark in ipairs(contents) do
    by_name[benchmark.name] = benchmark
  end
  for index, name in ipairs(names) do
    benchmarks[index] = by_name[name] or error("no benchmark is named " .. name, 0)
  end
  return #names > 0 and benchmarks or contents
end

local report, broken = Report.new(), 0
for _, benchmark in ipairs(chosen(arg)) do
  for _, vm in ipairs(benchmark.vms or { "lua5.4", "luajit" }) do
    local began = native.now()
    local rows, problem = rows_of(benchmark.name, vm)
    io.stderr:write(("%s on %s: %.0f s\n"):format(benchmark.name, vm, native.now() - began))
    if not rows then
      broken = broken + 1
      io.stderr:write(benchmark.name, " broke: ", problem, "\n")
    end
    for _, row in ipairs(rows or {}) do
      report:add(benchmark, VM_NAMES[vm], row)
    end
  end
end
print(report:text())
print(("Goals missed: %d. Benchmarks that broke: %d."):format(report.misses, broken))
os.exit(report.misses + broken == 0)
