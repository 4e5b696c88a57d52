-- Run it from this folder: lua5.4 $(which busted) catalogue_spec.lua
local catalogue = require("catalogue")
local json = require("synapsys.json")
local synapsys = require("synapsys")
local testing = require("synapsys.testing")

describe("the catalogue job", function()
  local saved, busiest, trouble

  -- Nine pages of two items. Each takes a fake second, unless `trouble` has other plans for it.
  local function run(options)
    local busy = 0
    options = options or {}
    function options.request(request)
      local ctx, number = synapsys.current(), tonumber(request.url:match("%d+$"))
      local plan = table.remove(trouble[number] or {}, 1) or {}
      busy = busy + 1
      busiest = math.max(busiest, busy)
      ctx:defer(function()
        busy = busy - 1
      end)
      ctx:sleep(plan.takes or 1)
      return { status = plan.status, body = json.encode({ pages = 9, items = { "a", "b" } }) }
    end
    local function save(items)
      saved = saved + #items
    end
    return testing.run(catalogue("https://shop.example/products", save), options)
  end

  before_each(function()
    saved, busiest, trouble = 0, 0, {}
  end)

  it("fetches every page, four at a time", function()
    local job = run()
    assert.same({ { items = 18 }, 18, 4 }, { job.result, saved, busiest })
    assert.near(3, job.time, 0.1)
  end)

  it("gets past a page that hangs and then is refused", function()
    trouble[3] = { { takes = "1h" }, { status = 503 } }
    local job = run()
    assert.same({ "idle", 18 }, { job.state, saved })
    assert.matches("attempt 1 of 4 failed: timeout", job.lines[1])
    assert.matches("attempt 2 of 4 failed: HTTP 503", job.lines[2])
  end)

  it("fails at once for a page that is missing", function()
    trouble[2] = { { status = 404, takes = 0.5 } }
    local job = run()
    assert.same({ "failed", "page 2: HTTP 404" }, { job.state, job.error })
    assert.near(1.5, job.time, 0.1)
  end)

  it("can be stopped part way", function()
    local job = run({ stop_after = 2.5 })
    assert.same({ "idle", 10 }, { job.state, saved })
  end)
end)
