local Rig = require("spec.sdk.rig")
local cheetah = require("synapsys.cheetah")

local CAPPED = 'ulimit -v 700000; ulimit -t 30; exec "$@"'

describe("the limits", function()
  after_each(Rig.close_all)

  it("allow 32,000 processes, and refuse the next", function()
    local rig = Rig.new()
    for index = 1, 32000 do
      rig.worker:progressive("p" .. index, type)
    end
    assert.error_matches(function()
      rig.worker:progressive("one more", type)
    end, "at most 32000 processes")
    assert.equal(32000, #rig:start().processes)
    rig:answer({ "p32000", "running", 1, 1 })
    rig:reaches("p32000", "idle", 1)
  end)

  it("refuse a reply that is too deep or too dense, in little memory #unsanitized", function()
    local dense = ("{},"):rep(1e6) .. "{}"
    local replies = {
      ["nesting too deep"] = '{"processes":[' .. ("["):rep(1e7) .. "]}",
      ["an unexpected end"] = '{"processes":[{"a":[' .. dense .. "]}]",
      ['no "processes" array'] = '{"a":[' .. dense .. "]}",
    }
    for expected, reply in pairs(replies) do
      local rig = Rig.core()
      rig.shell = CAPPED
      rig:launch("worker:run()")
      rig:respond(200, reply)
      rig.child:prints("unreadable reply: [^\n]*" .. expected)
    end
  end)

  it("hold a flood of lines to the queue's size #unsanitized", function()
    local rig = Rig.core()
    rig.shell = CAPPED .. " >/dev/null"
    rig:launch([[
      worker:progressive("flood", function()
        local lines = (("x"):rep(99) .. "\n"):rep(10000)
        for _ = 1, 1000 do io.write(lines) end
        io.stderr:write("queued ", worker:status().lines_queued, "\n")
      end):run()
    ]])
    rig:answer({ "flood", "running", 1, 1 })
    assert.near(65000, tonumber(rig.child:prints("queued (%d+)\n")), 3000)
  end)
end)

describe("the token", function()
  after_each(Rig.close_all)

  local function holds_token(value, seen)
    if type(value) ~= "table" or seen[value] then
      return tostring(value):find(Rig.TOKEN, 1, true) ~= nil
    end
    seen[value] = true
    for key, item in next, value do
      if holds_token(key, seen) or holds_token(item, seen) then
        return true
      end
    end
    return holds_token(tostring(value), seen)
  end

  it("is in no log, status or dump, even when a body throws it", function()
    local client =
      cheetah.client({ url = "http://127.0.0.1:1", token = Rig.TOKEN, client_id = "a" })
    local rig = Rig.new({ log_level = "debug" })
    rig.worker:progressive("leak", function()
      error("refused " .. Rig.TOKEN)
    end)
    rig:start()
    rig:answer({ "leak", "running", 1, 1 })
    rig:reaches("leak", "failed", 1)
    assert.matches("refused %[token%]", rig:messages(1)[1])
    rig:respond(401, Rig.TOKEN)
    rig:till_logged("401")
    assert.is_true(holds_token({ { Rig.TOKEN } }, {}))
    assert.is_false(holds_token({ rig.worker, rig.worker:status(), rig.logged, client }, {}))
  end)
end)
