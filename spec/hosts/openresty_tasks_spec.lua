local Site = require("spec.hosts.support.site")
local openresty = require("spec.hosts.support.openresty")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local SERVER = [[
  location = /spawned { content_by_lua_block { ngx.print(package.loaded.spawned or 0) } }
  location = /heap { content_by_lua_block {
    for _ = 1, 3 do collectgarbage() end
    ngx.print(collectgarbage("count"))
  } }
  location = /begun { content_by_lua_block { ngx.print(#(package.loaded.turns or {})) } }
  location = /turns_in_a_sleep { content_by_lua_block {
    local before = package.loaded.turns.all
    ngx.sleep(0.001)
    ngx.print(package.loaded.turns.all - before)
  } }
]]

describe("tasks under nginx", function()
  local site, core, nginx
  Site.for_each_spec(function(...)
    site, core = ...
    nginx = openresty.start(site, { server = SERVER, http = "lua_max_running_timers 4;" })
  end)

  local function number_at(path)
    return tonumber((select(2, nginx:get(path))))
  end

  local function await_number(path, least)
    local function pause()
      require("socket").sleep(0.05)
    end
    wait.till(path .. " to reach " .. least, function()
      return number_at(path) >= least
    end, 120, pause)
  end

  it("share their run's timer, even a thousand at once", function()
    assert.same({ "1000 results, with 2 timers" }, site:run("crowd"))
    assert.equal("", nginx:error_log())
  end)

  -- Each turn is longer than a slice, so load can only lower the count.
  it("take turns with nginx and with each other, however many are busy", function()
    core:start("spinning_crowd")
    await_number("/begun", 100)
    for _ = 1, 20 do
      local turns = number_at("/turns_in_a_sleep")
      assert.is_true(turns <= 6, turns .. " turns while a request slept")
    end
    core:stop("spinning_crowd")
    core:reaches("spinning_crowd", "idle")
  end)

  it("keep an endless run's memory flat over 100,000 spawns", function()
    local function kibibytes_after(count)
      await_number("/spawned", count)
      local status = system.read("/proc/" .. nginx:worker_pids()[1] .. "/status")
      return number_at("/heap"), tonumber(status:match("VmRSS:%s*(%d+)"))
    end
    core:start("spawn_for_ever")
    local heap, resident = kibibytes_after(10000)
    local later_heap, later_resident = kibibytes_after(60000) -- each spawns one more
    assert.is_true(later_heap - heap < 512, heap .. " KiB of Lua became " .. later_heap)
    assert.is_true(later_resident - resident < 2048, resident .. " KiB became " .. later_resident)
    assert.equal("", nginx:error_log())
  end)
end)
