local Scene = require("spec.faults.support.scene")
local procfs = require("spec.support.procfs")
local wait = require("spec.support.wait")

describe("a worker on a broken connection", function()
  local scene, keys = Scene.for_each_spec()

  it("survives refused connections", function()
    scene:serve()
    scene:work()
    scene:survives({ gateway = { refuse = true }, cause = "connection refused" })
  end)

  it("survives a reset in the middle of each request", function()
    scene:serve()
    scene:work()
    scene:survives({ gateway = { fault = "reset" }, cause = "network failure" })
  end)

  it("survives a reset in the middle of a TLS write", function()
    local gateway = scene:serve(keys.private)
    local host = scene:work({
      ca_file = keys.private_ca.certificate,
      log_line_characters = 100000,
      log_batch_bytes = 12e6,
      log_queue_bytes = 32e6,
    })
    local run_id = scene:run("errands")
    local printed = 0
    local function print_a_lot()
      host:call("print", 80, 100000) -- more than the kernel buffers, so the write is under way
      printed = printed + 80
    end
    local function large_beats(fault)
      local count = 0
      for _, request in ipairs(gateway:requests({ fault = fault })) do
        count = count + (request.size > 7e6 and 1 or 0)
      end
      return count
    end
    local function all_is_sent()
      return host:call("status").lines_queued == 0
    end
    for _ = 1, 5 do -- beats grow only as smaller ones get through
      if large_beats("none") == 0 then
        print_a_lot()
        wait.till("the lines to be sent", all_is_sent, 40)
      end
    end
    gateway:set({ fault = "reset" })
    print_a_lot()
    wait.till("three large beats to be reset", function()
      return large_beats("reset") >= 3
    end, nil, scene.core.meanwhile)
    gateway:set({})
    host:logs("restored")
    wait.till("the lines to be sent", all_is_sent, 40)
    assert.equal(printed, #scene.core:messages(run_id))
    host:logged_only(Scene.outage("network failure"), Scene.RESTORED)
    gateway:set({ fault = "reset" })
    host:call("print", 80, 100000)
    host:shuts_down(2) -- room to compose a beat of that size
  end)

  it("survives replies that are cut short, and Core stores no line twice", function()
    scene:serve()
    scene:work()
    scene:survives({ gateway = { fault = "cut_reply" }, cause = "network failure" })
  end)

  it("survives an endless reply, in bounded memory", function()
    scene:serve()
    local host, peak = scene:work(), nil
    scene:survives({
      gateway = { fault = "endless_body" },
      cause = "the reply is larger than 33554432 bytes",
      finish = function()
        peak = procfs.number(host.pid, "VmHWM")
        scene.gateway:set({})
      end,
    })
    assert(peak < 100 * 1024, peak .. " KiB")
  end)

  it("survives endless headers", function()
    scene:serve()
    scene:work()
    scene:survives({ gateway = { fault = "endless_head" }, cause = ".*[Hh]eaders" })
  end)
end)
