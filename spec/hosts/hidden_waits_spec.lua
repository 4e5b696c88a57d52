-- Hosts that run other code in the middle of a body, with no yield for the SDK to see.
local Site = require("spec.hosts.support.site")
local servers = require("spec.hosts.support.servers")

-- Needs `nap`, the host's hidden wait. The host is to call `bystander` all the time.
local BODIES = [[
  local synapsys = require("synapsys")
  local worker, visits, mistaken = synapsys.new(), 0, 0
  local function bystander()
    visits, mistaken = visits + 1, mistaken + (synapsys.current() and 1 or 0)
    print("bystander")
    coroutine.wrap(function() io.write("bystander's coroutine\n") end)()
  end
  local function await_visits()
    local enough = visits + 3
    repeat nap() until visits >= enough
  end
  for _, name in ipairs({ "first", "second" }) do
    worker:progressive(name, function(ctx)
      print(name .. " before")
      await_visits()
      coroutine.wrap(function()
        await_visits()
        print("within " .. synapsys.current().name)
      end)()
      ctx:timeout("1h", await_visits)
      print("mistaken " .. mistaken)
    end)
  end
]]

local TARANTOOL = [[
  require("strict").on()
  local fiber = require("fiber")
  local function nap() fiber.sleep(0.01) end
]] .. BODIES .. [[
  fiber.create(function() while true do bystander() nap() end end)
]]

local NEOVIM = "local function nap() vim.wait(10) end\n"
  .. BODIES
  .. [[
  vim.loop.new_timer():start(10, 10, function()
    bystander()
    vim.schedule(bystander)
  end)
]]

local ATTACH = {
  tarantool = 'assert(require("synapsys.host.tarantool").attach(worker))',
  neovim = 'assert(require("synapsys.host.luv").attach(worker))',
}

local HOSTS = {
  { "tarantool", "with its adapter", TARANTOOL .. ATTACH.tarantool },
  {
    "tarantool",
    "stepped by hand",
    TARANTOOL .. "worker:start() while worker:step() do nap() end",
  },
  { "neovim", "with its adapter", NEOVIM .. ATTACH.neovim },
  {
    "neovim",
    "stepped by hand",
    NEOVIM .. [[
      local function step() worker:step() vim.defer_fn(step, 10) end
      worker:start()
      step()
    ]],
  },
}

describe("a body", function()
  local site, core
  Site.for_each_spec(function(...)
    site, core = ...
  end)

  for _, host in ipairs(HOSTS) do
    it("in " .. host[1] .. " " .. host[2] .. " shares neither log nor run with others", function()
      local child = servers.run(site, host[1], host[3])
      for name, run in pairs({ first = core:start("first"), second = core:start("second") }) do
        core:reaches(name, "idle")
        assert.same({ name .. " before", "within " .. name, "mistaken 0" }, core:messages(run))
      end
      assert.is_not.matches("%[Synapsys%]", child:complaints())
    end)
  end

  it("keeps its log when the steps of two workers overlap in Tarantool", function()
    servers.run(
      site,
      "tarantool",
      [[
        local fiber, synapsys, began, ended = require("fiber"), require("synapsys"), {}, {}
        local function await(set, name) repeat fiber.sleep(0.01) until set[name] end
        local function serve(name, body)
          local worker = synapsys.new({ worker_name = name }):progressive(name, body)
          worker:start()
          while worker:step() do
            ended[name] = began[name]
            fiber.sleep(0.01)
          end
        end
        fiber.create(serve, "first", function()
          began.first = true
          print("in")
          await(began, "second")
        end)
        serve("second", function() began.second = true await(ended, "first") print("after") end)
      ]]
    )
    site:logs(core:start("first"), "in")
    assert.same({ "after" }, site:run("second"))
  end)

  local function start(program, body)
    local source = 'local worker = require("synapsys").new()\nworker:progressive("job", %s)\n%s'
    return servers.run(site, program, source:format(body, ATTACH[program]))
  end

  it("in Tarantool has its log calls captured, but not the verbose ones", function()
    local child = start(
      "tarantool",
      [[function()
        local log = require("log")
        log.info("%d%% of %s", 50, "tea")
        log.warn("100%")
        log.error({ code = 402 })
        log.verbose("a secret")
      end]]
    )
    assert.same({ "50% of tea", "100%", '{"code":402}' }, site:run("job"))
    local lines = core:logs(core:process("job").runId)
    assert.same({ "stdout", "stderr" }, { lines[1].source, lines[2].source })
    assert.matches("50%% of tea", child:stderr())
  end)

  it("in Neovim calls the editor, after a wait and in a task too", function()
    local child = start(
      "neovim",
      [[function(ctx)
        vim.api.nvim_buf_set_lines(0, 0, -1, true, { "tea" })
        ctx:sleep("10ms")
        ctx:spawn(vim.cmd, "normal! Acup"):wait()
        vim.notify(vim.fn.getline(1))
        return nil, "on purpose"
      end]]
    )
    assert.same({ "teacup", "'job' failed: on purpose" }, site:run("job", "failed"))
    child:prints("%[Synapsys%] 'job' failed: on purpose")
    assert.is_not.matches("started", child:stderr())
  end)
end)
