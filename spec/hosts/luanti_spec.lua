local Site = require("spec.hosts.support.site")
local luanti = require("spec.hosts.support.luanti")

describe("a worker in Luanti", function()
  local site, core
  Site.for_each_spec(function(...)
    site, core = ...
  end)

  local function start(options, rest, env)
    local mod = luanti.TRUSTED_LOAD .. options .. ")\nlocal worker = synapsys.worker\n" .. rest
    return luanti.start(site, { mods = { { "mine", mod } }, trusted = "mine", env = env })
  end

  local function refusal(options, env)
    local server = start(options, "", env)
    assert.is_not.equal(0, server:wait())
    return server:stderr()
  end

  it("captures core.log, except its verbose lines, and logs through it", function()
    local server = start(
      "{}",
      [[
      worker:progressive("log", function()
        core.log("plain")
        core.log("action", "an action")
        core.log("warning", "a warning")
        core.log("verbose", "a secret")
        core.debug("debugging")
        io.write("written\n")
        return nil, "on purpose"
      end)
      assert(synapsys.attach(worker))
    ]]
    )
    assert.same(
      { "plain", "an action", "a warning", "debugging", "written", "'log' failed: on purpose" },
      site:run("log", "failed")
    )
    assert.equal("stderr", core:logs(core:process("log").runId)[3].source)
    assert.matches("ACTION%[Server%]: an action", server:stderr())
    assert.matches("ERROR%[Server%]: %[Synapsys%] 'log' failed", server:stderr())
  end)

  it("captures io.write where it goes to the null device, as in Luanti 5.17", function()
    local mod = 'core.request_insecure_environment().io.output("/dev/null")\n'
      .. luanti.TRUSTED_LOAD
      .. [[{})
        synapsys.worker:progressive("write", function() io.write("written\n") end)
        assert(synapsys.attach(synapsys.worker))
      ]]
    luanti.start(site, { mods = { { "mine", mod } }, trusted = "mine" })
    assert.same({ "written" }, site:run("write"))
  end)

  it("masks the token, which the SDK's Lua does not know", function()
    local source = [[
      worker:progressive("leak", function() print("it is " .. %q .. "!") end)
      assert(synapsys.attach(worker))
    ]]
    start("{}", source:format(core.token))
    assert.same({ "it is [token]!" }, site:run("leak"))
  end)

  it("lets ctx:request go to request_origins and nowhere else", function()
    start(
      [[{ request_origins = { os.getenv("PEER_URL"):upper() .. "/ " } }]],
      [[
      worker:progressive("fetch", function(ctx)
        local peer, other = os.getenv("PEER_URL"), os.getenv("SILENT_URL")
        print(ctx:request(peer .. "/echo").status)
        print(ctx:request(other))
        print(ctx:request(peer .. "@" .. other:match("//(.*)")))
      end)
      assert(synapsys.attach(worker))
    ]]
    )
    local refused =
      "nil\t[Synapsys] in Luanti ctx:request may go only to the option request_origins"
    assert.same({ "200", refused, refused }, site:run("fetch"))
  end)

  it("gives ctx:request no file, and no other origin by way of a redirect", function()
    start(
      [[{ request_origins = { os.getenv("PEER_URL") } }]],
      [[
      worker:progressive("fetch", function(ctx)
        local peer, path = os.getenv("PEER_URL"), core.get_worldpath() .. "/world.mt"
        print(ctx:request({ url = peer .. "/moved?to=/echo", redirects = 1 }).status)
        print(ctx:request({ url = peer .. "/moved?to=" .. os.getenv("SILENT_URL"), redirects = 1 }))
        print(ctx:request({ url = peer .. "/echo", to_file = path }))
        print(ctx:request({ url = peer .. "/echo", body_file = path }))
      end)
      assert(synapsys.attach(worker))
    ]]
    )
    local refused = "nil\t[Synapsys] in Luanti ctx:request "
    local no_file = refused .. "has no to_file or body_file"
    assert.same(
      { "200", refused .. "may go only to the option request_origins", no_file, no_file },
      site:run("fetch")
    )
  end)

  it("keeps to its budget in each server step", function()
    -- Every round of work takes at least 1 ms, so load can only lower the count.
    start(
      "{}",
      [[
      local steps, rounds, most = 0, 0, 0
      core.register_globalstep(function()
        steps, rounds, most = steps + 1, 0, math.max(most, rounds)
      end)
      worker:progressive("work", function(ctx)
        local last = steps + 10
        while steps < last do
          local done = core.get_us_time() + 1000
          repeat until core.get_us_time() >= done
          rounds = rounds + 1
          ctx:checkpoint()
        end
        print(most)
      end)
      assert(synapsys.attach(worker, { budget = "5ms" }))
    ]]
    )
    local most = tonumber(site:run("work")[1])
    assert.is_true(most >= 1 and most <= 6, most .. " rounds in one step")
  end)

  it("beats on while the server does not step, then warns and makes up for nothing", function()
    local server = start(
      "{}",
      [[
      local steps, stall = 0, false
      core.register_globalstep(function()
        steps = steps + 1
        local done = stall and core.get_us_time() + 5e6
        while done and core.get_us_time() < done do end
        stall = false
      end)
      worker:endless("tick", function(ctx)
        stall = true
        while ctx:wait("10ms") do print(steps) end
      end)
      worker:progressive("late", function() print("ran") end)
      assert(synapsys.attach(worker))
    ]]
    )
    local ticks = core:start("tick")
    core:reaches("tick", "running")
    core:start("late")
    core:start("late")
    site:beats("tick", 2)
    assert.equal(0, core:process("late").ackToken)

    core:reaches("late", "idle")
    assert.same({ "ran" }, core:messages(core:process("late").runId))
    server:prints("WARNING%[Server%]: %[Synapsys%] a command has waited %d+ s for Lua")
    server:prints("WARNING%[Server%]: %[Synapsys%] bodies ran %d+ s late")
    site:logs(ticks, "%d+\n%d+\n%d+")
    local steps = core:messages(ticks)
    assert.is_true(steps[1] ~= steps[2] and steps[2] ~= steps[3], "a burst in one step")
  end)

  it("refuses a token that other mods could read", function()
    local advice = "put the token in the file core_token_file"
    assert.matches(advice, refusal("{}", { SYNAPSYS_CORE_TOKEN = "visible" }))
    assert.matches(advice, refusal('{ core_token = "visible" }'))
    assert.matches(
      "every mod can read world/token; move it",
      refusal([[{ core_token_file = (function()
        local file = io.open("world/token", "w")
        file:write("visible")
        file:close()
        return "world/token"
      end)() }]])
    )
  end)

  it("says what is wrong with the token's file", function()
    assert.matches(
      "set SYNAPSYS_CORE_TOKEN_FILE",
      refusal("{}", { SYNAPSYS_CORE_TOKEN_FILE = false })
    )
    assert.matches("core_token_file must be .*No such file", refusal('{ core_token_file = "no" }'))
    assert.matches("names an empty file", refusal('{ core_token_file = "/dev/null" }'))
  end)

  it("needs no settings when it is disabled", function()
    local server = start(
      "{ enabled = false }",
      [[
      assert(synapsys.attach(worker))
      core.after(0, function() core.log("action", worker:status().connection) end)
    ]],
      { SYNAPSYS_CORE_TOKEN_FILE = false, SYNAPSYS_CORE_URL = false }
    )
    server:prints("ACTION%[Server%]: disabled")
  end)
end)
