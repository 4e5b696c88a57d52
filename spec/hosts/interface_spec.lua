local Child = require("spec.support.child")
local Site = require("spec.hosts.support.site")
local host = require("synapsys.host")
local sources = require("spec.layers.sources")
local synapsys = require("synapsys")
local system = require("spec.support.system")

describe("the host interface", function()
  local function refusal(hooks, worker)
    worker = worker or synapsys.new({ enabled = false })
    local attached, problem = pcall(host.attach, worker, hooks)
    assert.is_false(attached)
    return problem
  end

  it("says what is wrong with a host's hooks", function()
    assert.matches("wake is missing", refusal({ spawn = print, wait = print, watch = print }))
    assert.matches("spawn is missing", refusal({ wait = print }))
    assert.matches("did you mean .?closing", refusal({ closeing = print }))
    assert.matches("taps must be { table, key, function }", refusal({ taps = { _G, "print" } }))
    assert.matches("attach needs a worker from synapsys.new", refusal({}, {}))
  end)

  it("is explained with the lines of the HAProxy example", function()
    local example = system.read("examples/haproxy/adapter.lua")
      .. system.read("examples/haproxy/jobs.lua")
    local count = 0
    for snippet in system.read("docs/hosts.md"):gmatch("```lua\n(.-)```") do
      count = count + 1
      assert.matches(snippet, example, 1, true)
    end
    assert.equal(3, count)
  end)

  it("calls no hook for a disabled worker", function()
    assert.is_true(host.attach(synapsys.new({ enabled = false }), { started = error }))
  end)

  it("reads an adapter's options as the SDK reads its own", function()
    local kinds = { budget = "duration", side = { "left", "right" } }
    local given = { budget = "5ms", side = "Left" }
    assert.same({ budget = 0.005, side = "left" }, host.options(given, kinds))
    assert.matches("one of left, right", select(2, pcall(host.options, { side = "up" }, kinds)))
  end)

  it("tells where a worker connects, but not with what token", function()
    local returns = require("synapsys.cheetah").client({
      url = "http://127.0.0.1:2/returns",
      token = "for-cheetah",
      client_id = "c",
    })
    local core, cheetah = host.destinations(synapsys.new({
      core_url = "http://127.0.0.1:1",
      core_token = "for-core",
      worker_name = "w",
      returns = returns,
    }))
    assert.same({ "http://127.0.0.1:1", "http://127.0.0.1:2/returns" }, { core.url, cheetah.url })
    assert.same({}, { core.http.token, cheetah.http.token })
  end)

  it("calls a function on the host's thread, with its results, errors and output", function()
    local site = Site.new()
    finally(function()
      site:close()
    end)
    local source = [[
      local cqueues, host = require("cqueues"), require("synapsys.host")
      local worker = require("synapsys").new()
      local function look(word)
        cqueues.sleep(0.01)
        print(word, (select(2, cqueues.running())))
        return nil, word, nil
      end
      worker:progressive("call", function(ctx)
        look("body")
        print(ctx:timeout("1h", host.call, look, "called"))
        print(pcall(host.call, error, "raised", 0))
        print(pcall(host.call, ctx.sleep, ctx, 1))
      end)
      local queue = cqueues.new()
      assert(require("synapsys.host.cqueues").attach(worker, queue))
      queue:wrap(function() while true do host.call(look, "bystander") end end)
      assert(queue:loop())
    ]]
    site:keep(Child.lua(source, { env = site:env() }))
    local lines = site:run("call")
    assert.matches("^false\t%[Synapsys%] ctx:sleep cannot wait here", table.remove(lines))
    assert.same({ "body\tfalse", "called\ttrue", "nil\tcalled\tnil", "false\traised" }, lines)
  end)
end)

describe("the SDK's own adapters", function()
  local INTERFACE = { init = 1, link = 1, strands = 1, pacer = 1, round_robin = 1, deadlines = 1 }
  -- Luanti's load makes the worker as well, so it reads options as `synapsys.new` does.
  local LOAD = { init = 1, cheetah = 1, options = 1, base = 1, ["child/options"] = 1 }

  it("use nothing private", function()
    local checked = 0
    for _, file in ipairs(sources.lua("lua/synapsys/host")) do
      if not INTERFACE[file.unit] then
        checked = checked + 1
        assert.is_nil(file.text:match("[.:]_%l+") or file.text:match('require%("synapsys.native'))
        for _, used in ipairs(file.uses) do
          local own = used == "host" or used:find("^host/" .. file.unit:match("^%l+") .. "/")
          local loads = file.unit == "luanti/setup" and (LOAD[used] or LOAD[used:match("^%l+")])
          assert(own or loads or used == "json", file.path .. " uses " .. used)
        end
      end
    end
    assert.is_true(checked >= 6)
  end)

  it("take under 100 lines each for Copas and Tarantool", function()
    for _, name in ipairs({ "copas", "tarantool" }) do
      local _, lines = system.read("lua/synapsys/host/" .. name .. ".lua"):gsub("\n", "")
      assert.is_true(lines < 100)
    end
  end)
end)
