-- In a child, since capture tees the real standard streams.
local Child = require("spec.support.child")
local json = require("synapsys.json")
local system = require("spec.support.system")

local SCRIPT = [[
  local testing, json = require("synapsys.testing"), require("synapsys.json")
  local path = os.getenv("RESULT")
  local job = (function() %s end)()
  local file = io.open(path, "w")
  file:write(json.encode({ state = job.state, lines = job.lines, errors = job.error_lines }))
  file:close()
]]

-- The source returns a job. The result is that job's log, and what the child really wrote.
local function observe(source)
  local folder = system.temp_folder()
  local child = Child.lua(SCRIPT:format(source), { env = { RESULT = folder .. "/result" } })
  local status, stdout, stderr = child:wait(120), child:stdout(), child:stderr()
  local text = system.read(folder .. "/result")
  child:close()
  system.remove(folder)
  assert(status == 0, stderr)
  local result = json.decode(text)
  result.stdout, result.stderr = stdout, stderr
  return result
end

local function run(body)
  return observe("return testing.run(function(ctx) " .. body .. " end)")
end

describe("capture", function()
  it("tees print, io.write and both streams, in order", function()
    local seen = run([[
      print("a", 1, nil, true)
      io.write("b", 2, " ", 1.0, " ", 0.5, "\n")
      io.stdout:write("c"):write("d\n")
      io.stderr:write("e\n")
    ]])
    local numbers = _VERSION == "Lua 5.5" and "b2 1.0 0.5" or "b2 1 0.5"
    assert.same({ "a\t1\tnil\ttrue", numbers, "cd", "e" }, seen.lines)
    assert.same({ "e" }, seen.errors)
    assert.same({ "a\t1\tnil\ttrue\n" .. numbers .. "\ncd\n", "e\n" }, { seen.stdout, seen.stderr })
  end)

  it("joins, splits, trims and flushes lines, and drops blank ones", function()
    local seen = run([[
      io.write("one") io.stderr:write("apart")
      io.write(" line\r\n\n \t\r\n\194\160\226\128\131\ntwo\n")
      print() print("")
      io.write("caf\195") io.write("\169\nunfinished")
    ]])
    assert.same({ "one line", "two", "café", "unfinished", "apart" }, seen.lines)
  end)

  it("repairs invalid UTF-8, and keeps control characters", function()
    local seen = run([[print("caf\233! \237\160\128 \240\159\152 \0\27")]])
    assert.same({ "caf\u{FFFD}! \u{FFFD}\u{FFFD}\u{FFFD} \u{FFFD} \0\27" }, seen.lines)
  end)

  it("cuts a line at 16,000 characters", function()
    local seen = run([[
      print(("€"):rep(16000))
      for _ = 1, 16001 do io.write("😀") end
      print() print("next")
    ]])
    assert.same({ ("€"):rep(16000), ("😀"):rep(16000) .. "…", "next" }, seen.lines)
  end)

  it("takes a run's own coroutines and cleanup, and nothing from outside it", function()
    local seen = observe([[
      local job = testing.start(function(ctx)
        ctx:defer(function() print("cleanup") end)
        coroutine.wrap(print)("nested")
        ctx:sleep(1)
      end)
      print("host")
      testing.run(function() print("sibling") end)
      return job:finish()
    ]])
    assert.same({ "nested", "cleanup" }, seen.lines)
  end)

  it("leaves out files, also when io.write has been pointed at one", function()
    local seen = run([[
      local file = io.tmpfile()
      file:write("private\n")
      io.output(file) io.write("private\n")
      io.output(io.stderr) io.write("public\n")
      file:seek("set") print(#file:read("*a"))
    ]])
    assert.same({ { "public", "16" }, { "public" } }, { seen.lines, seen.errors })
  end)

  it("calls __tostring once, and passes on write's errors", function()
    local seen = run([[
      local calls = 0
      print(setmetatable({}, { __tostring = function() calls = calls + 1 return "thing" end }))
      print(calls, (pcall(io.write, {})))
    ]])
    assert.same({ "thing", "1\tfalse" }, seen.lines)
  end)

  it("copies a line once when an earlier library's print uses io.write", function()
    local seen = observe([[
      local theirs = function(value) io.write("<", type(value), ">\n") end
      print = theirs
      local job = testing.run(function() print(12) end)
      assert(print == theirs)
      return job
    ]])
    assert.same({ { "12" }, "<number>\n" }, { seen.lines, seen.stdout })
  end)

  it("leaves a later library's print in place, and still copies each line once", function()
    local seen = observe([[
      local theirs
      local job = testing.start(function(ctx)
        local previous = print
        theirs = function(...) previous(...) end
        print = theirs
        print("before")
        ctx:sleep(1)
        print("after")
      end)
      assert(print == theirs)
      return job:finish()
    ]])
    assert.same({ { "before", "after" }, "before\nafter\n" }, { seen.lines, seen.stdout })
  end)

  it("keeps copying through a print that a body has saved, and never twice", function()
    local seen = observe([[
      local saved
      local job = testing.run(function(ctx)
        saved = print
        print("waited", ctx:wait(1))
      end)
      print = saved
      job.lines[2] = table.concat(testing.run(function() print("once") end).lines)
      return job
    ]])
    assert.same({ "waited\ttrue", "once" }, seen.lines)
  end)

  it("starts no thread and changes no global when the module is loaded", function()
    local child = Child.lua([[
      local before = {}
      for name, value in pairs(_G) do before[name] = value end
      local write = io.write
      require("synapsys").new({ core_url = "http://127.0.0.1", worker_name = "a" })
      require("synapsys.cheetah").client({ url = "http://127.0.0.1", client_id = "a" })
      for name, value in pairs(_G) do assert(before[name] == value, name) end
      assert(io.write == write)
      print(io.open("/proc/self/status"):read("*a"):match("Threads:%s*%d+"))
    ]])
    finally(function()
      child:close()
    end)
    assert.equal("1", child:prints("Threads:%s*(%d+)"))
  end)
end)
