local Child = require("spec.support.child")
local DBI = require("DBI")
local cheetah = require("synapsys.cheetah")
local contents = require("spec.cheetah.format1.contents")
local crowd = require("spec.cheetah.crowd")
local node = require("synapsys.cheetah.node")
local post = require("spec.cheetah.post")
local samples = require("spec.cheetah.samples")
local sqlite_host = require("spec.cheetah.sqlite_host")
local system = require("spec.support.system")

describe("the SQLite store", function()
  local folder, path, started

  local function keep(thing)
    started[#started + 1] = thing
    return thing
  end

  local function open()
    return keep(assert(node.new({ sqlite = path })))
  end

  local function execute(sql)
    local connection = assert(DBI.Connect("SQLite3", path))
    connection:autocommit(true)
    local statement = assert(connection:prepare(sql))
    assert(statement:execute())
    statement:close()
    connection:close()
  end

  before_each(function()
    folder, started = system.temp_folder(), {}
    path = folder .. "/returns.db"
  end)

  after_each(function()
    for _, thing in ipairs(started) do
      thing:close()
    end
    system.remove(folder)
  end)

  it("loses no accepted message to kill -9", function()
    local accepted, in_doubt = {}, {}
    for round = 1, 3 do
      local host = keep(sqlite_host(path))
      -- Another process kills the host, so that the kill lands anywhere in a request.
      local cue = folder .. "/cue" .. round
      local script = 'until [ -e "$0" ]; do sleep 0.01; done; kill -9 "$1"'
      keep(Child.start({ "sh", "-c", script, cue, host.pid }))
      for seq = 1, math.huge do
        local text = samples.response("progress", "c" .. round, seq)
        local status = post(host.port, text)
        if status ~= 202 then
          in_doubt[round] = text
          break
        end
        accepted[#accepted + 1] = text
        if seq == 20 then
          system.write(cue, "")
        end
      end
      assert.equal(128 + 9, host:wait())
      assert.truthy(open():ingest("alice", in_doubt[round]))
      accepted[#accepted + 1] = in_doubt[round]
      table.remove(started):close()
    end
    assert.is_true(#accepted > 60)
    assert.same(accepted, (open():history("alice", "shop/jobs", { limit = #accepted + 1 })))
  end)

  it("leaves nothing of a change that fails halfway, and takes its retry", function()
    local returns, host = open(), keep(sqlite_host(path))
    local text = samples.response("result", "c", 1)
    execute([[CREATE TRIGGER fault BEFORE INSERT ON outcomes
      BEGIN SELECT RAISE(ABORT, 'the disk is full'); END]])
    local status, body, headers = post(host.port, text)
    assert.same({ 503, "store_unavailable", "1" }, { status, body.code, headers["retry-after"] })
    assert.not_matches("returns.db", body.message)
    assert.matches("returns.db.*the disk is full", host:log())
    assert.same({}, (returns:history("alice", "shop/jobs")))
    execute("DROP TRIGGER fault")
    assert.equal(202, (post(host.port, text)))
    assert.same({ text }, (returns:history("alice", "shop/jobs")))
  end)

  it("stores messages that arrive together with one commit, and judges each in turn", function()
    local host, twice = keep(sqlite_host(path)), samples.event()
    local before = crowd.commits(path)
    local statuses = crowd.post(host.port, host.pid, {
      twice,
      twice,
      samples.response("progress", "c", 1),
      samples.response("result", "c", 1),
    })
    table.sort(statuses)
    assert.same({ 200, 202, 202, 409 }, statuses)
    assert.equal(before + 1, crowd.commits(path))
    assert.equal(2, #open():history("alice", "shop/jobs"))
  end)

  it("fails only the faulty one of messages that arrive together", function()
    local host = keep(sqlite_host(path))
    execute([[CREATE TRIGGER fault BEFORE INSERT ON outcomes
      BEGIN SELECT RAISE(ABORT, 'a fault'); END]])
    local texts = { samples.event(), samples.response("result", "c", 1), samples.event() }
    assert.same({ 202, 503, 202 }, crowd.post(host.port, host.pid, texts))
    assert.equal(2, #open():history("alice", "shop/jobs"))
  end)

  it("accepts none of the messages that share a commit which fails", function()
    local host = keep(sqlite_host(path))
    execute("PRAGMA user_version = 2")
    local texts = { samples.event(), samples.event() }
    assert.same({ 503, 503 }, crowd.post(host.port, host.pid, texts))
  end)

  it("stores each message once when processes race to create the file and fill it", function()
    local program = [[
      local samples = require("spec.cheetah.samples")
      local node = assert(require("synapsys.cheetah.node").new({ sqlite = os.getenv("RETURNS") }))
      local accepted = 0
      for seq = 1, 100 do
        local text, receipt = samples.response("progress", "c", seq), nil
        repeat receipt = node:ingest("alice", text) until receipt
        accepted = accepted + (receipt.status == "accepted" and 1 or 0)
      end
      print(accepted)
    ]]
    local racers, accepted = {}, 0
    for index = 1, 3 do
      racers[index] = keep(Child.lua(program, { env = { RETURNS = path } }))
    end
    for _, racer in ipairs(racers) do
      assert.equal(0, racer:wait(), racer:stderr())
      accepted = accepted + tonumber(racer:stdout())
    end
    assert.equal(100, accepted)
    assert.equal(100, #open():history("alice", "shop/jobs"))
  end)

  it("ends a wait with the result of a command's second attempt", function()
    local url = ("http://127.0.0.1:%d/cheetah/returns"):format(keep(sqlite_host(path)).port)
    for _, method in ipairs({ "progress", "result" }) do
      local client = cheetah.client({ url = url, token = "alice-secret", client_id = "shop" })
      local reply = client:command("c", "shop/jobs")
      reply[method](reply, { rows = 12 })
      assert(client:close("1m"))
    end
    assert.matches('"payload":{"rows":12}', open():wait("alice", "c", 0), 1, true)
  end)

  it("ends a wait when another process stores the result", function()
    local program = [[
      local node = assert(require("synapsys.cheetah.node").new({ sqlite = os.getenv("RETURNS") }))
      io.stderr:write("waiting")
      io.write(assert(node:wait("alice", "c", "1m")))
    ]]
    local waiter = keep(Child.lua(program, { env = { RETURNS = path } }))
    waiter:prints("waiting")
    local text = samples.response("result", "c", 1)
    assert.is_false(open():ingest("alice", text).rpc_resolved_locally)
    assert.equal(0, waiter:wait())
    assert.equal(text, waiter:stdout())
  end)

  it("opens whole what the first release wrote", function()
    system.write(path, system.read(system.root .. "/spec/cheetah/format1/returns.db"))
    contents.check(open())
  end)

  it("refuses a newer format without touching it", function()
    local returns = open()
    execute("PRAGMA user_version = 2")
    assert.equal("unsupported_format", samples.outcome(returns:ingest("alice", samples.event())))
    returns:close()
    local before = system.read(path)
    local refused, problem = node.new({ sqlite = path })
    assert.is_nil(refused)
    assert.matches("it has format 2, and this release reads format 1: upgrade", problem)
    assert.is_true(before == system.read(path))
  end)

  -- LuaDBI leaks the handle of a database that it could not open.
  it("says why it cannot use a file, and leaves it alone #unsanitized", function()
    execute("CREATE TABLE orders (id)")
    local notes = system.write(folder .. "/notes.txt", ("my notes\n"):rep(100))
    local causes = {
      [path] = "another program's database",
      [notes] = "not a database",
      [folder .. "/missing/returns.db"] = "unable to open",
    }
    for file, cause in pairs(causes) do
      local before = system.read(file)
      local refused, problem = node.new({ sqlite = file })
      assert.is_nil(refused)
      assert.matches(file, problem, 1, true)
      assert.matches(cause, problem)
      assert.is_true(before == system.read(file))
    end
  end)
end)
