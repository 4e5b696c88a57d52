local support = require("spec.children.support")

describe("children that flood the log", function()
  local scratch = support.scratch(before_each, after_each)

  it("do not queue up ahead of a sibling's lines #unsanitized", function()
    local rig = scratch.worker(
      [[worker:progressive("job", function(ctx)
        local floods = {}
        for i = 1, 100 do
          floods[i] = ctx:spawn(ctx.exec, ctx, { "sh", "-c", "sleep 1; exec yes" })
        end
        ctx:sleep(1)
        for i = 1, 300 do
          ctx:sleep("1ms")
          print(i)
        end
        io.stderr:write("all printed\n")
        for _, flood in ipairs(floods) do flood:cancel() end
      end)]],
      nil,
      { log_queue_bytes = "65536" },
      'exec "$@" >/dev/null'
    )
    rig.child:prints("all printed")
  end)
end)
