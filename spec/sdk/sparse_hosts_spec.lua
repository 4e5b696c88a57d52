local Rig = require("spec.sdk.rig")

local JOBS = [[
  worker:progressive("job", function(ctx)
    ctx:spawn(ctx.timeout, ctx, 9, ctx.sleep, ctx, 0):wait()
    ctx:checkpoint()
    ctx:log("warn", assert(ctx:request(URL .. "/api/health")).status)
    print(assert(ctx:exec({ "printf", "child" }, { stdout = "return" })).stdout)
    error("kaboom")
  end)
  assert(worker:run())
]]

describe("a worker", function()
  after_each(Rig.close_all)

  for host, preparation in pairs({
    ["under pl.strict"] = 'require("pl.strict")',
    ["without io, os and debug"] = [[
      for _, name in ipairs({ "io", "os", "debug" }) do _G[name], package.loaded[name] = nil end
    ]],
    ["with neither those nor undeclared globals"] = [[
      io, os, debug = nil
      setmetatable(_G, { __index = error, __newindex = error })
    ]],
  }) do
    it("runs jobs, and reports their failures with the stack, " .. host, function()
      local rig = Rig.core()
      rig:launch(([[
        for name in pairs(package.loaded) do
          if name:find("^synapsys") then package.loaded[name] = nil end
        end
        local URL = %q
        %s
        local worker = require("synapsys").new({
          core_url = URL, core_token = "secret", worker_name = "sparse", eager_heartbeats = true,
        })
      ]]):format(rig.peer.url, preparation) .. JOBS)
      rig:answer({ "job", "running", 1, 1 })
      rig:reaches("job", "failed", 1)
      local log = table.concat(rig:messages(1), "\n")
      assert.matches("^200\nchild\n'job' failed: .*kaboom\nstack traceback:.*command line", log)
      assert.matches("%[job%] 200.*'job' failed", rig.child:stderr())
    end)
  end
end)
