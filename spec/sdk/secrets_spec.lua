local Rig = require("spec.sdk.rig")
local secrets = require("synapsys.base.secrets")

-- Returns the log of a run of this body, in which TOKEN is the Core token.
local function log_of(body, env, prepare)
  local rig = Rig.core()
  rig.shell = (prepare or "") .. ' exec "$@"'
  local source =
    'TOKEN = os.getenv("SYNAPSYS_CORE_TOKEN") worker:progressive("job", function(ctx) %s end):run()'
  rig:launch(source:format(body), env)
  rig:answer({ "job", "running", 1, 1 })
  rig:reaches("job", "idle", 1)
  return rig:messages(1), rig
end

describe("what is sent to Core", function()
  after_each(Rig.close_all)

  it("never holds the token, however it was written, and the real output is unchanged", function()
    local messages, rig = log_of([[
      print("token=" .. TOKEN, TOKEN)
      for character in TOKEN:gmatch(".") do io.write(character) end
      io.write("!\n")
      io.stderr:write(TOKEN:sub(1, 5)) ctx:sleep(0.2) io.stderr:write(TOKEN:sub(6), "?\n")
      ctx:log("warn", "one\n" .. TOKEN)
      print(TOKEN:sub(1, -2))
    ]])
    assert.same(
      { "token=[token]\t[token]", "[token]!", "[token]?", "one", "[token]", Rig.TOKEN:sub(1, -2) },
      messages
    )
    assert.matches("^token=" .. Rig.TOKEN, rig.child:stdout())
    assert.matches("%[job%] one\n%[token%]", rig.child:stderr())
  end)

  it("holds no part of a token that straddles the line limit", function()
    local messages = log_of(
      [[
      for before = 0, 40 do
        io.write(("é"):rep(before), TOKEN:sub(1, 3))
        print(TOKEN:sub(4) .. "-")
      end
      print(("x"):rep(39) .. TOKEN .. ("y"):rep(100000))
    ]],
      { log_line_characters = "40" }
    )
    for before = 0, 40 do
      local room = 40 - before - #Rig.TOKEN
      local ending = room > 0 and "[token]-" or room == 0 and "[token]…" or "…"
      assert.equal(("é"):rep(before) .. ending, messages[before + 1])
    end
    assert.equal(("x"):rep(39) .. "…", messages[42])
  end)

  it("never holds a Cheetah token, even that of a client that is gone", function()
    local messages = log_of([[
      local token = "chee/tah+" .. 71
      require("synapsys.cheetah").client({
        url = "http://127.0.0.1:1", token = token, client_id = "a",
      })
      collectgarbage() collectgarbage()
      print(token, require("cjson").encode({ token }), "?t=chee%2Ftah%2B71")
    ]])
    assert.same({ '[token]\t["[token]"]\t?t=[token]' }, messages)
  end)

  it("never holds a proxy's password, from a variable or an option", function()
    local messages = log_of(
      [[
      local client = require("synapsys.cheetah").client({
        url = "http://127.0.0.1:1", client_id = "a", proxy = "socks5://bob:other-one@127.0.0.1:1",
      })
      print(os.getenv("HTTPS_PROXY"), "p@ss:word", "other-one")
    ]],
      nil,
      "export HTTPS_PROXY=http://ann:p%40ss:word@127.0.0.1:1;"
    )
    assert.same({ "http://ann:[token]@127.0.0.1:1\t[token]\t[token]" }, messages)
  end)

  it("never holds the token when a child process writes it", function()
    local messages = log_of(
      [[
      local script = 'printf "%s" "$1"; sleep 0.1; echo "$2"; printf "%036d%s%s\\n" 0 "$1" "$2"'
      assert(ctx:exec({ "sh", "-c", script, "sh", TOKEN:sub(1, 6), TOKEN:sub(7) }))
      os.execute("echo shell " .. TOKEN)
    ]],
      { log_line_characters = "40" }
    )
    assert.same({ "[token]", ("0"):rep(36) .. "…", "shell [token]" }, messages)
  end)

  it("has a line for each carriage return, at once", function()
    local rig = Rig.core()
    rig:launch([[
      worker:endless("bar", function(ctx)
        io.write("\r10%\r20%\r") io.write("\ndone\r\n30%\r")
        ctx:sleep("1h")
      end):run()
    ]])
    rig:answer({ "bar", "running", 1, 1 })
    rig:till("the lines", function()
      return #rig:messages(1) >= 4
    end)
    assert.same({ "10%", "20%", "done", "30%" }, rig:messages(1))
  end)
end)

describe("a secret", function()
  it("is masked whole where it overlaps another, unless it is too short to be one", function()
    local holder = {}
    for _, secret in ipairs({ "abcdef", "defghi", "bcde", "xyz" }) do
      secrets.hide(holder, secret)
    end
    assert.equal("<[token]> [token] xyz", secrets.conceal("<abcdefghi> bcde xyz"))
    assert.equal("[token] x[token]z", secrets.conceal("bcde xyz", "y"))
  end)

  it("outlasts any number of others that come and go", function()
    local holder = {}
    secrets.hide(holder, "the-lasting-one")
    for index = 1, 1000 do
      secrets.hide({}, "passing-" .. index .. "-one")
    end
    collectgarbage()
    collectgarbage()
    assert.equal("[token] passing-500-one", secrets.conceal("the-lasting-one passing-500-one"))
    assert.is_true(#holder > 0)
  end)
end)
