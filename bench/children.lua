-- What a child process costs, beside the same work with no worker.
local measure = require("bench.measure")
local native = require("synapsys.native")
local synapsys = require("synapsys")
local system = require("spec.support.system")

local STARTS = 100
local LINE = ("x"):rep(79)
local BARE, SPAWN = ", against the bare interpreter", ", against `posix_spawn` and `waitpid`"

local NAP = 'return function() require("socket").sleep(2) end'
local SUM = "local sum = 0 for n = 1, %s do sum = (sum + n) %% 7 end"

local function path_of(program)
  return system.shell("which " .. program):match("[^\n]+")
end

local function seconds_of(fn, ...)
  local began = native.now()
  fn(...)
  return native.now() - began
end

-- The seconds that a body takes to call `fn` that many times, all at once or one after another.
local function in_a_run(fn, count, limit)
  local turns = {}
  for index = 1, count do
    turns[index] = index
  end
  return measure.in_body(function(ctx)
    return seconds_of(function()
      if limit then
        return assert(ctx:map(turns, function()
          return fn(ctx)
        end, { limit = limit }))
      end
      for _ in ipairs(turns) do
        assert(select(2, fn(ctx)) == nil)
      end
    end)
  end)
end

local function starts(what, floor_line, body, at_most)
  return measure.compare(what, "ms", function()
    local seconds = system.shell(("build/bench/spawn_floor %d %s"):format(STARTS, floor_line))
    return assert(tonumber(seconds), seconds) / STARTS * 1e3
  end, function()
    return in_a_run(body, STARTS) / STARTS * 1e3
  end, at_most)
end

local function side_by_side(folder)
  system.write(folder .. "/nap.lua", NAP)
  local nap = synapsys.isolated("nap")
  local one, four = in_a_run(nap, 1, 1), in_a_run(nap, 4, 4)
  local what = "Four isolated jobs that each block for 2 s, against one such job"
  return measure.row(what, "s", one, four, 1.02)
end

local function every_core(folder)
  local cores = tonumber(system.shell("getconf _NPROCESSORS_ONLN"):match("%d+"))
  local sum = SUM:format(rawget(_G, "jit") and "1e8" or "60000000")
  system.write(folder .. "/sum.lua", "return function() " .. sum .. " end")
  local line = ("%s %s & "):format(system.lua, system.write(folder .. "/plain.lua", sum))
  local what = "CPU-bound isolated jobs, one for each core, against the same scripts from a shell"
  return measure.compare(what, "s", function()
    return seconds_of(system.shell, line:rep(cores) .. "wait")
  end, function()
    return in_a_run(synapsys.isolated("sum"), cores, cores)
  end, 1.05)
end

-- The processor time of whoever reads the pipe: `cat`, or all of the worker's threads.
local function lines(what, writer, count)
  local cat = ("%s | bash -c 'TIMEFORMAT=%%U+%%S; time cat >/dev/null'"):format(writer)
  return measure.compare(what .. ", against `cat`", "ns", function()
    local user, kernel = system.shell(cat):match("([%d.]+)%+([%d.]+)")
    return (user + kernel) / count * 1e9
  end, function()
    return measure.in_body(function(ctx)
      local began = os.clock()
      assert(ctx:exec({ "sh", "-c", writer }))
      return (os.clock() - began) / count * 1e9
    end)
  end, 3)
end

return function()
  local folder = system.temp_folder()
  package.path = folder .. "/?.lua;" .. package.path
  local empty = system.write(folder .. "/empty.lua", "")
  system.write(folder .. "/nothing.lua", "return function() end")
  system.write(folder .. "/asks.lua", "return function(ctx) ctx:checkpoint() end")
  local bare, truth = path_of(system.lua) .. " " .. empty, synapsys.command({ "true" })
  local printer = ("io.stdout:setvbuf('line') for _ = 1, 3e5 do print('%s') end"):format(LINE)

  local isolated =
    starts("An empty `synapsys.isolated`" .. BARE, bare, synapsys.isolated("nothing"), 5)
  isolated.ratio, isolated.excess = nil, isolated.measured - isolated.floor
  local asking = "An isolated body that uses its context" .. BARE
  local asks = starts(asking, bare, synapsys.isolated("asks"))
  asks.ratio, asks.excess = nil, asks.measured - asks.floor
  local rows = {
    side_by_side(folder),
    every_core(folder),
    starts("`ctx:exec` of `true`" .. SPAWN, path_of("true"), truth, 1.5),
    starts("An empty `synapsys.script`" .. BARE, bare, synapsys.script(empty), 2),
    isolated,
    asks,
    lines(
      "CPU to capture a child's 80-byte line, written one by one",
      system.lua .. " " .. system.write(folder .. "/printer.lua", printer),
      3e5
    ),
    lines(
      "CPU to capture a child's 80-byte line, written in blocks",
      ("yes %s | head -c 240000000"):format(LINE),
      3e6
    ),
  }

  local ballast = {}
  for index = 1, 2048 do
    ballast[index] = index .. ("x"):rep(2 ^ 20)
  end
  local what = "`ctx:exec` of `true` from a host of 2 GiB" .. SPAWN
  table.insert(rows, 4, starts(what, path_of("true"), truth, 1.5))
  assert(#ballast == 2048)
  system.remove(folder)
  return rows
end
