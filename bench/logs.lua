-- What lines cost beyond a plain print: other alphabets, a logger, and memory after a backlog.
local Rig = require("spec.sdk.rig")
local measure = require("bench.measure")
local procfs = require("spec.support.procfs")

local LINE = ("x"):rep(80)
local CALLS, BACKLOG_LINES = 20000, 70000

local function captured(statement, count, text, options)
  local timer = measure.timer(statement, count)
  return function()
    return measure.in_body(function(ctx)
      return timer(text, ctx)
    end, options)
  end
end

local function alphabet_row()
  local cyrillic = ("ж"):rep(16000)
  return measure.compare(
    "A captured `print` of 16,000 Cyrillic characters, against as many bytes of ASCII",
    "ns",
    captured("print(a)", 1000, ("x"):rep(#cyrillic)),
    captured("print(a)", 1000, cyrillic),
    3
  )
end

-- A difference of two times is noisy, so each is the best of three.
local function best(timed)
  return math.min(timed(LINE), timed(LINE), timed(LINE))
end

local function added_time(statement)
  local plain, teed = measure.timer(statement, CALLS), captured(statement, CALLS, LINE)
  return function()
    return math.max(best(teed) - best(plain), 1)
  end
end

local function beside_print(what, measured, at_most)
  what = what .. ", against what capture adds to `print`"
  return measure.compare(what, "ns", added_time("print(a)"), measured, at_most)
end

local function logger_row()
  local logging = captured("b:log('info', a)", CALLS, LINE, { logger = function() end })
  return beside_print("`ctx:log` with an empty logger", function()
    return best(logging)
  end, 3)
end

-- The first backlog is small, so that what any run needs is already counted.
local function memory_row()
  local rig, resident = Rig.core(), {}
  rig.shell = 'exec "$@" >/dev/null'
  rig:launch(([[
    local count, kept = 100, {}
    worker:progressive("job", function()
      for index = 1, count do
        print(%q)
        kept[#kept + 1] = index %% 10000 == 0 and ("y"):rep(500) .. index or nil
      end
      count = %d
    end):run()
  ]]):format(LINE, BACKLOG_LINES))
  for run, lines in ipairs({ 100, BACKLOG_LINES, BACKLOG_LINES }) do
    rig:answer({ "job", "running", run, run })
    rig:till("every line", function(beat)
      return #beat.logs == 0 and #(rig.lines[tostring(run)] or {}) >= lines
    end)
    resident[run] = procfs.number(rig.child.pid, "RssAnon") / 1024
  end
  Rig.close_all()
  return {
    what = "Private memory once a backlog of 70,000 lines is delivered, against before it",
    unit = "MiB",
    floor = resident[1],
    measured = resident[3],
    excess = resident[3] - resident[1],
    at_most = 1,
  }
end

return function()
  return {
    beside_print("What capture adds to `io.write`", added_time("io.write(a, '\\n')"), 1.1),
    logger_row(),
    alphabet_row(),
    memory_row(),
  }
end
