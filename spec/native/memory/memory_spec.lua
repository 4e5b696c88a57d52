-- Each script runs in a small process of its own, and raises if a promise is broken.
local Child = require("spec.support.child")
local system = require("spec.support.system")

describe("the SDK", function()
  local server, url, child

  setup(function()
    server = Child.start({ system.lua, "spec/native/memory/server.lua" })
    url = server:prints("(http://%S+)\n")
  end)

  teardown(function()
    server:close()
  end)

  after_each(function()
    child:close()
  end)

  local function passes(script, ...)
    local words = { system.lua, "spec/native/memory/" .. script, ... }
    child =
      Child.start(words, { env = { SERVER_URL = url, DOWNLOAD = server.folder .. "/download" } })
    assert.equal(0, child:wait(300), child:stderr():sub(-2000))
    return child:stderr()
  end

  for scenario, what in pairs({
    worker = "a worker",
    run = "a run",
    request = "a request",
    download = "a redirected request with files",
    child = "a child process",
    json = "JSON",
    cheetah = "a Cheetah client",
    returns = "a worker with returns",
  }) do
    for heap, whose in pairs({ c = "C's", lua = "Lua's" }) do
      it(("survives the failure of each of %s allocations for %s"):format(whose, what), function()
        local count = passes("starve.lua", scenario, heap):match("failed (%d+) allocations")
        assert.is_true(tonumber(count) > 5)
      end)
    end
  end

  for case, behaviour in pairs({
    constantly = "works while Lua collects at every chance, and finalizers call in",
    refusal = "survives a finalizer that closes a client while a refusal is read",
    response = "survives a finalizer that cancels a request while its response is read",
    revived = "survives an engine that is finalized while it is in use",
    forgotten = "frees a worker that is forgotten in the middle of a run",
  }) do
    it(behaviour, function()
      passes("collect.lua", case)
    end)
  end

  it("leaves no descriptor, thread or memory after 10,000 workers", function()
    passes("churn.lua")
  end)
end)
