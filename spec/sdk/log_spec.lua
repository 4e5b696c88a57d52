local Child = require("spec.support.child")
local Log = require("synapsys.runtime.log")
local Rig = require("spec.sdk.rig")

describe("the application's log", function()
  after_each(Rig.close_all)

  it("makes one coroutine for all of a task's lines, and another after a failure", function()
    local threads, task = {}, {}
    local log = Log.new("info", function(_, line)
      threads[#threads + 1] = coroutine.running()
      if line == "[job] yield" then
        coroutine.yield()
      end
    end)
    local fallback = {}
    log:use_host(function(_, line)
      fallback[#fallback + 1] = line
    end)
    for _, message in ipairs({ "one", "two", "yield", "three" }) do
      log:relay("info", "job", message, task)
    end
    assert.same({ true, true }, { threads[1] == threads[2], threads[2] == threads[3] })
    assert.is_true(threads[3] ~= threads[4])
    assert.same({ "[job] yield (the logger failed: it yielded)" }, fallback)
  end)

  it("lets a logger log", function()
    local lines, task, log = {}, { output = "the run" }, nil
    log = Log.new("info", function(_, line)
      lines[#lines + 1] = line
      if line == "[job] outer" then
        log:relay("info", "job", "inner", task)
      end
    end)
    log:relay("info", "job", "outer", task)
    log:relay("info", "job", "outer", task)
    assert.same({ "[job] outer", "[job] inner", "[job] outer", "[job] inner" }, lines)
    assert.equal("the run", task.output)
  end)

  it("reaches stderr, and files are checked, in a strict host with no io, os or debug", function()
    local child = Child.lua([[
      io, os, debug = nil, nil, nil
      setmetatable(_G, { __index = function(_, name) error("undeclared " .. name, 2) end })
      local synapsys = require("synapsys")
      print(pcall(synapsys.new, { ca_file = "/no/such/file" }))
      print(pcall(synapsys.new, { ca_file = "Makefile" }))
      assert(synapsys.new({ enabled = false }):run())
    ]])
    local status, output, errors = child:wait(), child:stdout(), child:stderr()
    child:close()
    assert.equal(0, status, errors)
    assert.matches("ca_file.*No such file or directory.*\n.*core_url is required", output)
    assert.matches("^%[Synapsys%] the worker is disabled", errors)
  end)
end)
