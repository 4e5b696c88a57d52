local Console = require("spec.console.console")
local Dev = require("spec.server.dev_server")
local client = require("spec.support.http_client")
local system = require("spec.support.system")

local KEYS = require("spec.console.browser").KEYS

local function row(sequence)
  return ('.line[data-sequence="%d"] .text'):format(sequence)
end

local function numbered(first, last)
  local lines = {}
  for sequence = first, last do
    lines[#lines + 1] = "line " .. sequence
  end
  return table.concat(lines, "\n")
end

describe("the console's output", function()
  local console, browser = Console.for_each_spec("chromium"), nil

  local function open_run(lines, text_of)
    browser = console:open()
    local run = console:running()
    console:print(run, 1, lines, text_of)
    browser:sees(row(lines))
    return run
  end

  local function scroll_to(pixels)
    browser:run("document.getElementById('log').scrollTop = arguments[0]", pixels)
  end

  local function box(selector)
    local script = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
    return browser:run(script, selector)
  end

  it("follows 100,000 lines, draws few of them, and pauses where it is scrolled to", function()
    local run = open_run(100000)
    assert.is_true(#browser:texts(".line") < 300)
    browser:resize(700, 900)
    browser:sees(row(100000))
    scroll_to(20 * 50000)
    browser:sees(row(50001))
    assert.equal(box("#log").top, box(row(50001)).top)
    console:print(run, 100001, 100001)
    browser:shows("#log-count", "100,001 lines")
    assert.equal(box("#log").top, box(row(50001)).top)
    scroll_to(0)
    browser:sees(row(1))
    browser:click("#follow")
    browser:sees(row(100001))
    local _, text = client.request("GET", browser:run("return download.href"))
    assert.equal(100001, select(2, text:gsub("Z stdout line %d+\n", "")))
    assert.equal("sweep-" .. run .. ".log", browser:run("return download.download"))
  end)

  it("counts what the worker dropped of 200,000 lines printed at once, and finds where", function()
    local flood = 'worker:progressive("flood", function() for n = 1, 200000 do print(n) end end)'
    browser = console:open({ script = Dev.script(flood, "{ log_queue_bytes = 262144 }") })
    console:press("#start", "flood")
    browser:shows("#run-state", "finished")
    console.dev:run_has(browser:texts("#run-id")[1], "settled")
    browser:polls()
    local function count(selector)
      return tonumber((browser:matches(selector, "%d"):gsub("%D", "")))
    end
    assert.equal(200000, count("#log-count") + count("#log-dropped"))
    browser:click("#log-dropped")
    browser:matches(".line.current .text", "^%[Synapsys%] dropped %d+ log lines")
    browser:sees(".line.current")
    console:screenshot("dropped")
  end)

  it("copies all of a selection that was made across a scroll", function()
    open_run(3000)
    scroll_to(0)
    browser:sees(row(3))
    browser:mouse("pointerDown", row(3), 2)
    browser:mouse(nil, row(5), 2)
    scroll_to(20 * 2000)
    browser:sees(row(2005))
    browser:mouse(nil, row(2005), 7)
    browser:mouse("pointerUp", row(2005), 7)
    browser:press("c", KEYS.CONTROL)
    browser:pastes(numbered(3, 2005):sub(3, -3))
  end)

  it("copies a selection in view without its numbers and times, or everything", function()
    local run = open_run(2000)
    browser:mouse("pointerDown", row(1999), 6)
    browser:mouse(nil, row(1996), 0)
    browser:mouse("pointerUp", row(1996), 0)
    browser:press("c", KEYS.CONTROL)
    browser:pastes(numbered(1996, 1999):sub(1, -4))
    browser:click("#copy")
    browser:pastes(numbered(1, 2000) .. "\n")
    console:print(run, 2001, 2001)
    browser:shows("#log-count", "2,001 lines")
    browser:run("log.focus()")
    browser:press("ac", KEYS.CONTROL)
    browser:pastes(numbered(1, 2001) .. "\n")
  end)

  it("is searched from end to end, in either case and across colours", function()
    local marked = { [7] = "ÉCHEC (a.b)", [45000] = "an \27[31méch\27[mec (A.B) here" }
    local run = open_run(50000, function(sequence)
      return marked[sequence]
    end)
    browser:press("féchec (a.b")
    browser:shows("#search-count", "1 of 2")
    browser:sees(row(7))
    browser:press(KEYS.ENTER)
    browser:shows("#search-count", "2 of 2")
    browser:sees(row(45000))
    local marks = "return [...CSS.highlights.get('match')].map(String)"
    assert.same({ "échec (A.B" }, browser:run(marks))
    console:screenshot("search")
    console:print(run, 50001, 50001, function()
      return marked[7]
    end)
    browser:shows("#search-count", "2 of 3")
    browser:press(KEYS.ENTER .. KEYS.ENTER, KEYS.SHIFT)
    browser:sees(row(50001))
    browser:press("z")
    browser:shows("#search-count", "No match")
  end)

  it("wraps long lines or lets them scroll, and keeps its place as that changes", function()
    open_run(2000, function(sequence)
      return sequence .. (" word"):rep(sequence % 7 * 20)
    end)
    local overflows = "return log.scrollWidth > log.clientWidth"
    assert.is_false(browser:run(overflows))
    browser:press("f1000 ")
    browser:sees(row(1000))
    local before = box(row(1000))
    assert.is_true(before.height > 100)
    browser:click("#wrap")
    browser:polls()
    assert.same({ before.top, 20 }, { box(row(1000)).top, box(row(1000)).height })
    assert.is_true(browser:run(overflows))
    browser:click("#wrap")
  end)

  it(
    "moves by exactly what is scrolled, through wrapped lines that are fetched on the way",
    function()
      open_run(600, function(sequence)
        return sequence .. (" word"):rep(sequence % 3 * 20)
      end)
      local script = [[const frame = () => new Promise(requestAnimationFrame);
      const top = log.getBoundingClientRect().top, jumps = [];
      const atTop = () => [...document.querySelectorAll(".line")].find((row) =>
        row.getBoundingClientRect().bottom > top && row.getBoundingClientRect().top <= top);
      while (log.scrollTop > 400) {
        const row = atTop(), before = row.getBoundingClientRect().top;
        log.scrollTop -= 400;
        do await frame(); while (!atTop());
        await frame();
        if (row.getBoundingClientRect().top !== before + 400) jumps.push(row.dataset.sequence);
      }
      return jumps]]
      assert.same({}, browser:run(script))
    end
  )

  it("lays a right-to-left line out in its own direction", function()
    open_run(2, function(sequence)
      return sequence == 1 and "נשלחו 12 חשבוניות!" or "sent 12!"
    end)
    assert.equal("rtl", browser:style(row(1), "direction"))
    assert.equal("ltr", browser:style(row(2), "direction"))
  end)

  it("stays put while paused, as the log is trimmed up to the view and past it", function()
    browser = console:open_core({ log_bytes = 200000 })
    local run = console:running()
    console:print(run, 1, 1900)
    browser:sees(row(1900))
    scroll_to(20 * 1000)
    browser:sees(row(1001))
    for _, lines in ipairs({ { 1901, 2500 }, { 2501, 6000 } }) do
      console:print(run, lines[1], lines[2])
      browser:matches(
        "#log-count",
        ("^%d,%03d lines, the first .* no longer kept"):format(
          math.floor(lines[2] / 1000),
          lines[2] % 1000
        )
      )
      browser:polls()
      assert.equal(box("#log").top, box(row(1001)).top)
    end
    browser:click("#follow")
    browser:sees(row(6000))
  end)

  it("has the colours of grep and tput, as do an error and a progress message", function()
    browser = console:open_with([[worker:progressive("paint", function(ctx)
      local function output_of(command) return io.popen(command):read("*a") end
      io.write(output_of("echo 'a needle here' | GREP_COLORS= grep --color=always needle"))
      io.write(output_of("export TERM=xterm-256color; tput setaf 208; echo one; echo two; "
        .. "tput sgr0; tput el; echo three"))
      ctx:progress({ message = "\27[32mhalf\27[0m way" })
      while not io.open("go") do ctx:sleep("10ms") end
      error("\27[1;34mblue\27[0m Monday", 0)
    end)]])
    console:press("#start", "paint")
    browser:shows("#progress-message", "half way")
    system.write(console.dev.folder .. "/go", "")
    browser:shows("#outcome-text", "blue Monday")
    browser:shows(row(4), "three")
    local texts = browser:texts(".line .text")
    assert.same(
      { "a needle here", "one", "two", "three" },
      { texts[1], texts[2], texts[3], texts[4] }
    )
    assert.same({ "needle" }, browser:texts(row(1) .. " .ansi"))
    assert.same({}, browser:texts(row(4) .. " .ansi"))
    browser:prefer("light")
    for selector, colour in pairs({
      [row(1)] = "rgb(194, 42, 53)",
      [row(3)] = "rgb(255, 135, 0)",
      ["#progress-message"] = "rgb(18, 117, 63)",
      ["#outcome-text"] = "rgb(36, 86, 214)",
    }) do
      assert.equal(colour, browser:style(selector .. " .ansi", "color"), selector)
    end
    console:screenshot("colours")
  end)
end)
