local Rig = require("spec.sdk.rig")
local native = require("synapsys.native")

local JOB = [[
  worker:progressive("job", function()
    for i = 1, %d do print("imported row " .. i .. " of the orders table") end
    io.stderr:write(" \n")
  end)
  for i = 1, %d do worker:progressive("a-rather-long-name-" .. i, print) end
  worker:run()
]]

-- Returns once the job has ended, with no line delivered yet.
local function launch(lines, idle_processes, timeout)
  local rig = Rig.core()
  rig.shell = 'exec "$@" >/dev/null'
  rig:launch(JOB:format(lines, idle_processes), { request_timeout = timeout or "1h" })
  rig:answer({ "job", "running", 1, 1 })
  rig:beat()
  rig.child:prints("\n \n")
  rig:respond(503)
  return rig
end

-- Answers beats until the job's lines have all come, and returns how many each had. `refuse` may
-- answer a beat otherwise, and then returns true.
local function deliver(rig, lines, refuse)
  local sizes, stored = {}, 0
  while stored < lines do
    assert(#sizes < 40, "the lines came too slowly")
    sizes[#sizes + 1] = #rig:beat().logs
    if not (refuse and refuse(rig:beat())) then
      stored = stored + #rig:answer().logs
    end
  end
  assert.equal("imported row " .. lines .. " of the orders table", rig:messages(1)[lines])
  return sizes
end

describe("the lines in a beat", function()
  after_each(Rig.close_all)

  it("are few after a failure, and grow past 25,000 on a fast Core", function()
    local sizes = deliver(launch(35000, 0), 35000)
    assert.same({ 100, 800 }, { sizes[1], sizes[2] })
    assert.is_true(math.max((table.unpack or unpack)(sizes)) >= 25000, table.concat(sizes, " "))
    assert.is_true(#sizes <= 5, table.concat(sizes, " "))
  end)

  it("are not crowded out by 10,000 idle processes", function()
    local sizes = deliver(launch(10000, 10000), 10000)
    assert.is_true(#sizes <= 5, table.concat(sizes, " "))
  end)

  it("stay within a proxy's limit after one refusal", function()
    local rig, refusals = launch(20000, 0), 0
    local sizes = deliver(rig, 20000, function(beat)
      if #beat.request.body > 2 ^ 20 then
        refusals = refusals + 1
        return rig:respond(413)
      end
    end)
    assert.equal(1, refusals)
    assert.is_true(sizes[#sizes - 1] > 4000, table.concat(sizes, " "))
  end)

  it("settle well below what would time out on a slow Core", function()
    local timeout, line_seconds = 3, 0.003
    local rig = launch(1000, 0, timeout .. "s")
    local sizes = deliver(rig, 1000, function(beat)
      native.sleep(#beat.logs * line_seconds)
    end)
    for _, size in ipairs(sizes) do
      assert.is_true(size * line_seconds < timeout / 2, table.concat(sizes, " "))
    end
  end)
end)
