-- Captured output against the same call uncaptured. Standard output is the null device.
local measure = require("bench.measure")

local LINE = ("x"):rep(80)

local function row(what, statement, text, count, goal, prefill)
  local floor, captured = measure.timer(statement, count), measure.timer(statement, count)
  local result = measure.compare(what .. ", against the same call uncaptured", "ns", function()
    return floor(text)
  end, function()
    return measure.in_body(function()
      io.write((LINE .. "\n"):rep(prefill or 0))
      return captured(text)
    end)
  end, goal)
  result.excess = result.measured - result.floor
  return result
end

return function()
  local goal = jit and 4 or 1.8
  local rows = {
    row("A captured 80-byte `print`", "print(a)", LINE, 60000, goal),
    row("A captured 80-byte `print` into a full queue", "print(a)", LINE, 200000, goal, 100000),
    row("A captured 10-byte `print`", "print(a)", LINE:sub(1, 10), 100000),
    row("A captured `print` of three values", "print(a, 12, true)", "rows", 60000),
    row(
      "A captured `print` of 40 Japanese characters",
      "print(a)",
      ("日本語の"):rep(10),
      50000
    ),
    row("A captured `print` of 16,000 Cyrillic characters", "print(a)", ("ж"):rep(16000), 1000),
    row("A captured 80-byte `io.write`", "io.write(a, '\\n')", LINE, 60000),
    row("A captured 80-byte `io.stdout:write`", "io.stdout:write(a, '\\n')", LINE, 60000),
  }
  local large = (LINE .. "\n"):rep(123457)
  local copy, write = measure.timer("a:upper()", 1), measure.timer("io.write(a)", 1)
  rows[#rows + 1] = measure.compare(
    "One captured 10 MB write, against `string.upper`",
    "ms",
    function()
      return copy(large) / 1e6
    end,
    function()
      return measure.in_body(function()
        return write(large) / 1e6
      end)
    end
  )

  local what = "The host's own `print` beside a worker, against the same with none"
  local before, during = measure.timer("print(a)", 100000), measure.timer("print(a)", 100000)
  rows[#rows + 1] = measure.compare(what, "ns", function()
    return before(LINE)
  end, function()
    local rig = measure.running(0)
    local time = during(LINE)
    rig.close_all()
    return time
  end)
  return rows
end
