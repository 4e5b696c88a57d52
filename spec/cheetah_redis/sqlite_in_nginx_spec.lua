local Nginx = require("spec.support.nginx")
local crowd = require("spec.cheetah.crowd")
local post = require("spec.cheetah.post")
local samples = require("spec.cheetah.samples")
local system = require("spec.support.system")

local HTTP = [[
  init_by_lua_block {
    require("ngx.semaphore") -- now, since the workers may be unable to read the checkout
    local node = assert(require("synapsys.cheetah.node").new({ sqlite = os.getenv("RETURNS") }))
    package.loaded.serve = require("synapsys.cheetah.node.openresty").handler(node, {
      tokens = { ["alice-secret"] = "alice" },
    })
  }
]]

describe("an SQLite node made in init_by_lua, whose workers are not root,", function()
  local folder, path, nginx

  local function start()
    nginx = Nginx.start({
      http = HTTP,
      server = 'location = /cheetah/returns { content_by_lua_block { require("serve")() } }',
      env = { RETURNS = path },
      user = "nobody " .. system.shell("id -gn nobody"):match("%S+"),
    })
  end

  before_each(function()
    folder, nginx = system.temp_folder(), nil
    path = folder .. "/returns.db"
    system.shell("chmod 777 " .. system.quote(folder))
  end)

  after_each(function()
    if nginx then
      nginx:close()
    end
    system.remove(folder)
  end)

  it("stores messages, and still does after a restart", function()
    local text = samples.event()
    start()
    assert.equal(202, (post(nginx.port, text)))
    nginx:restart()
    assert.same({ 200, 202 }, { post(nginx.port, text), (post(nginx.port, samples.event())) })
    assert.equal("", nginx:error_log())
  end)

  it("says that it may not write its file, and recovers once it may", function()
    system.write(path, system.read(system.root .. "/spec/cheetah/format1/returns.db"))
    start()
    system.shell("chmod 444 " .. system.quote(path))
    assert.equal(503, (post(nginx.port, samples.event())))
    assert.matches("user must be able to write the file and its folder", nginx:error_log())
    system.shell("chmod 666 " .. system.quote(path) .. "*")
    assert.equal(202, (post(nginx.port, samples.event())))
  end)

  it("stops nginx from starting if its folder is missing", function()
    path = folder .. "/missing/returns.db"
    assert.error_matches(start, "unable to open")
  end)

  it("stores messages that arrive together with one commit", function()
    start()
    post(nginx.port, samples.event())
    local before, twice = crowd.commits(path), samples.event()
    local texts = { samples.event(), twice, twice, samples.event() }
    local statuses = crowd.post(nginx.port, nginx:worker_pids()[1], texts)
    table.sort(statuses)
    assert.same({ 200, 202, 202, 202 }, statuses)
    assert.equal(before + 1, crowd.commits(path))
  end)
end)
