local Child = require("spec.support.child")
local Peer = require("spec.support.peer")
local json = require("synapsys.json")

local PROGRAM = [[
  local url, globals = os.getenv("NODE"), _G
  for _, name in ipairs({ "io", "os", "debug" }) do
    globals[name], package.loaded[name] = nil, nil
  end
  local function undeclared(_, name)
    error("the global " .. name .. " is not declared", 2)
  end
  setmetatable(globals, { __index = undeclared, __newindex = undeclared })

  local client = require("synapsys.cheetah").client({ url = url, client_id = "game" })
  client:event("refused")
  client:command("c", "game/jobs"):run(error, "it broke", 0)
  print(select(2, client:close()))
]]

describe("the Cheetah client, under strict globals and with no io, os or debug,", function()
  it("delivers, and reports a refusal", function()
    local payload
    local node = Peer.new(function(request)
      local message = json.decode(request.body)
      payload = message.payload or payload
      request:respond(message.payload and 202 or 400)
    end)
    local child = Child.lua(PROGRAM, { env = { NODE = node.url } })
    finally(function()
      child:close()
      node:close()
    end)
    local status = node:till("the program to end", function()
      return child:status()
    end)
    assert.equal(0, status, child:stderr())
    assert.same({ code = "failed", message = "it broke" }, payload)
    assert.matches("refused the event with HTTP 400", child:stdout())
  end)
end)
