local support = require("spec.children.support")
local synapsys = require("synapsys")
local system = require("spec.support.system")

describe("synapsys.script", function()
  local scratch = support.scratch(before_each, after_each)

  local function run(source, options)
    return support.run(synapsys.script(scratch.write("job.lua", source)), options)
  end

  it("gives a script and its modules the arguments, and fresh globals", function()
    scratch.write("options.lua", "print(arg[0], #arg, arg[2], arg[3], RUNS)")
    local source = "#!/usr/bin/env lua\r\nRUNS = (RUNS or 0) + 1\r\nrequire('options') print(...)"
    local path = scratch.write("job.lua", source)
    local body = synapsys.script(path, "-e", "]] \"'\\\1", 30)
    support.run(body)
    assert.same({ path .. "\t3\t]] \"'\\\1\t30\t1", "-e\t]] \"'\\\1\t30" }, support.run(body).lines)
  end)

  it("reads the file again for each run", function()
    local body = synapsys.script(scratch.write("job.lua", "print(1)"))
    scratch.write("job.lua", "print(2)")
    assert.same({ "2" }, support.run(body).lines)
    os.remove(scratch.folder .. "/job.lua")
    assert.matches("cannot open .*job.lua", support.run(body).error_lines[1])
  end)

  it("takes the exit status alone as the outcome", function()
    assert.equal("idle", run("return nil, 'ignored'").state)
    assert.equal("idle", run("pcall(os.exit, 0) error('not reached')").state)
    assert.matches("job.lua exited with status 3$", run("pcall(os.exit, 3)").error)
    assert.matches("job.lua exited with status 1$", run("error('kaboom')").error)
  end)

  it("is the main program, and leaves whole files and an untouched worker", function()
    local job = run(([[
      assert(not pcall(debug.getlocal, 4, 1) and debug.getinfo(1).what == "main")
      assert(require("lfs").chdir(%q))
      io.output("report") io.write("total 12\n")
    ]]):format(scratch.folder))
    assert.same({ "idle", "total 12\n" }, { job.state, scratch.read("report") })
    assert.same({ system.root, io.stdout }, { require("lfs").currentdir(), io.output() })
  end)

  it("keeps its last line when it is killed", function()
    local job = run([[io.write("last words\n") os.execute("kill -9 $PPID")]])
    assert.equal("last words", job.lines[1])
    assert.matches("job.lua was ended by signal 9 %(SIGKILL%)", job.error)
  end)

  it("raises at once for a script that is missing or does not compile, or a bad word", function()
    assert.error_matches(function()
      synapsys.script(scratch.folder .. "/none.lua")
    end, "^%[Synapsys%] .*cannot open")
    assert.error_matches(function()
      run("if")
    end, "unexpected symbol")
    assert.error_matches(function()
      synapsys.script(scratch.write("job.lua", ""), "a\0")
    end, "NUL")
  end)

  it("names a missing interpreter, and the setting", function()
    scratch.write("job.lua", "")
    local source = 'worker:progressive("job", synapsys.script("job.lua"))'
    local rig = scratch.worker(source, nil, { interpreter = "lua9" })
    rig:reaches("job", "failed", 1)
    assert.matches(
      "cannot run lua9 for job.lua: no such .* setting interpreter",
      rig:messages(1)[1]
    )
  end)

  describe("that asks for its context", function()
    local PRELUDE = [[
      local ctx = require("synapsys").current()
      local file
      ctx:defer(function() ctx:sleep("1ms") print("cleaned up", io.type(file)) end)
      file = io.tmpfile()
    ]]

    for ending, case in pairs({
      ["returns"] = { "ctx:spawn(ctx.sleep, ctx, '10ms')", "idle" },
      ["raises"] = { "error('kaboom')", "failed" },
      ["exits"] = { "os.exit(0)", "idle" },
      ["has a task that fails"] = { "ctx:spawn(error, 'kaboom') ctx:sleep('1h')", "failed" },
    }) do
      it("cleans up before its files are closed when it " .. ending, function()
        local job = run(PRELUDE .. case[1])
        local log = table.concat(job.lines, "\n")
        assert.equal(case[2], job.state, log)
        assert.matches("cleaned up\tfile", log)
        assert.equal(case[2] == "failed" and 1 or 0, select(2, log:gsub("kaboom", "")), log)
      end)
    end

    it("shows where an error began, inside a scope", function()
      local job = run(PRELUDE .. [[
        local function charge() error("kaboom") end
        ctx:retry({ attempts = 1 }, function() charge() end)
      ]])
      assert.matches("kaboom.*charge.*main chunk", table.concat(job.lines))
    end)

    it("succeeds and cleans up though it has used the name package for itself", function()
      local job = run(PRELUDE .. "package = 'shop'")
      assert.same({ "idle", { "cleaned up\tfile" } }, { job.state, job.lines })
    end)

    it("fails if its cleanup raises after a stop", function()
      scratch.write("job.lua", PRELUDE .. "ctx:defer(error) print('ready') ctx:sleep('1h')")
      local rig = scratch.worker('worker:progressive("job", synapsys.script("job.lua"))')
      rig:till("its first line", function()
        return rig:messages(1)[1]
      end)
      rig:answer({ "job", "stopping", 2 })
      rig:reaches("job", "failed", 2)
    end)

    it("is cancelled at a checkpoint", function()
      scratch.write("job.lua", PRELUDE .. [[
        ctx:progress({ done = 1 })
        print(ctx.name, ctx.run_id)
        while true do ctx:checkpoint() end
      ]])
      local rig = scratch.worker('worker:progressive("job", synapsys.script("job.lua"))')
      rig:till("its first line", function()
        return table.concat(rig:messages(1), "\n"):find("job\t1")
      end)
      rig:answer({ "job", "stopping", 2 })
      rig:reaches("job", "idle", 2)
      assert.matches("cleaned up\tfile", table.concat(rig:messages(1), "\n"))
      assert.not_matches("cancel", table.concat(rig:messages(1), "\n"))
    end)
  end)

  describe("beside a shell", function()
    local function installed(name)
      return (assert(system.shell("command -v " .. name):match("^/[^\n]+"), name .. " is missing"))
    end

    local function lines_of(text)
      local lines = {}
      for line in text:gmatch("[^\n]*%S[^\n]*") do
        lines[#lines + 1] = line
      end
      return lines
    end

    -- Returns the status and the output, which were the same both ways.
    local function compare(...)
      local words, quoted = { ... }, {}
      for index, word in ipairs(words) do
        quoted[index] = ("%q"):format(word)
      end
      local rig = scratch.worker(
        ('worker:progressive("job", synapsys.script(%s))'):format(table.concat(quoted, ", ")),
        nil,
        { log_level = "silent" }
      )
      for index, word in ipairs(words) do
        words[index] = system.quote(word)
      end
      local line = "cd %s && %s %s </dev/null >out 2>err"
      local _, status =
        system.shell(line:format(scratch.folder, system.lua, table.concat(words, " ")))
      rig:reaches("job", status == 0 and "idle" or "failed", 1)

      local function steady(text) -- LuaJIT's traceback ends in an address
        return (
          text:gsub("0x%x+", "0x"):gsub("[%d.]+ seconds", ""):gsub("[^\n]*/(lua[%w.]+:)", "%1")
        )
      end
      local out, err = scratch.read("out"), scratch.read("err")
      assert.same(
        { steady(out), steady(err) },
        { steady(rig.child:stdout()), steady(rig.child:stderr()) }
      )
      local logged = rig:messages(1)
      if status ~= 0 then
        assert.matches("exited with status " .. status .. "$", table.remove(logged))
      end
      assert.equal(#lines_of(out) + #lines_of(err), #logged)
      return status, out .. err
    end

    it("does the same with an argparse script", function()
      scratch.write(
        "prune.lua",
        [[
        local parser = require("argparse")("prune")
        parser:flag("--dry-run")
        parser:option("--days", "", "7", tonumber)
        local options = parser:parse()
        print(options.dry_run, options.days)
      ]]
      )
      assert.same({ 0, "true\t30\n" }, { compare("prune.lua", "--dry-run", "--days", "30") })
      assert.matches("unknown option '%-%-dyas'", select(2, compare("prune.lua", "--dyas")))
    end)

    it("does the same with an error", function()
      scratch.write("deep.lua", "local err = ... or {} local function deep() error(err) end deep()")
      assert.matches("kaboom.*traceback", select(2, compare("deep.lua", "kaboom")))
      assert.equal(1, (compare("deep.lua")))
    end)

    it("does the same with busted", function()
      scratch.write(
        "a_spec.lua",
        "it('passes', function() end) it('fails', function() assert(false) end)"
      )
      local status, output = compare(installed("busted"), "--ignore-lua", "a_spec.lua")
      assert.equal(1, status)
      assert.matches("1 success / 1 failure", output)
    end)

    -- Debian installs it for Lua 5.1 alone, but its modules run on any.
    it("does the same with luacheck #not5.5", function()
      scratch.write("sloppy.lua", "local unused = undefined\n")
      local modules = "/usr/share/lua/5.1/luacheck"
      system.shell(("ln -s %s %s"):format(modules, scratch.folder))
      scratch.write("luacheck.lua", "return require('luacheck.init')")
      local status, output = compare(installed("luacheck"), "--no-color", "sloppy.lua")
      assert.equal(1, status)
      assert.matches("unused variable 'unused'.*2 warnings", output)
    end)
  end)
end)
