local synapsys = require("synapsys")
local system = require("spec.support.system")
local testing = require("synapsys.testing")

describe("synapsys.child.script", function()
  local folder, path

  local function run(source, ...)
    return testing.run(synapsys.script(system.write(path, source), ...), { stop_after = 1 })
  end

  before_each(function()
    folder = system.temp_folder()
    path = folder .. "/job.lua"
  end)
  after_each(function()
    system.remove(folder)
  end)

  it("gives a script its arguments, and fresh globals each time", function()
    local source =
      "#!/usr/bin/env lua\r\nruns = (runs or 0) + 1\r\nreturn { runs, arg[0], arg[2], ... }"
    local body = synapsys.script(system.write(path, source), "-v", "today")
    testing.run(body)
    assert.same({ 1, path, "today", "-v", "today" }, testing.run(body).result)
    assert.is_nil(rawget(_G, "runs"))
  end)

  it("reads the file again for each run", function()
    local body = synapsys.script(system.write(path, "return 1"))
    system.write(path, "return 2")
    assert.equal(2, testing.run(body).result)
  end)

  it("turns os.exit into the run's outcome", function()
    for _, status in ipairs({ "", "0", "true" }) do
      assert.equal("idle", run("os.exit(" .. status .. ") error('not reached')").state)
    end
    assert.equal(path .. " exited with status 3", run("pcall(os.exit, 3)").error)
    assert.equal(path .. " exited with status 1", run("os.exit(false)").error)
  end)

  it("passes on errors with their stack, and cancellation", function()
    local job = run("local function deep() error('kaboom') end\ndeep()")
    assert.matches("job.lua:1: kaboom.*job.lua:2", table.concat(job.lines))
    job = run("require('synapsys').current():sleep(9)")
    assert.same({ "idle", 1 }, { job.state, job.time })
  end)

  it("raises at once for a script that is missing or does not compile", function()
    assert.error_matches(function()
      synapsys.script(path)
    end, "^%[Synapsys%] .*cannot open")
    assert.error_matches(function()
      run("if")
    end, "unexpected symbol")
  end)
end)
