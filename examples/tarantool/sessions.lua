-- A Tarantool instance with a space of sessions, and a process that removes the expired ones.
--
--   tarantool examples/tarantool/sessions.lua FOLDER
-- luacheck: read globals box
local log = require("log")
local worker = require("synapsys").new({ worker_name = "sessions" })

box.cfg({ work_dir = assert(arg[1], "name a folder for the data") })
local sessions = box.schema.space.create("sessions", { if_not_exists = true })
sessions:create_index("id", { if_not_exists = true })
sessions:create_index("expiry", { parts = { 2, "number" }, unique = false, if_not_exists = true })

worker:progressive("seed", function()
  box.atomic(function()
    for id = 1, 250 do
      sessions:replace({ id, os.time() + (id <= 200 and -60 or 3600) })
    end
  end)
end)

worker:progressive("expire", function(ctx)
  local removed = 0
  repeat
    local batch = sessions.index.expiry:select(os.time(), { iterator = "LT", limit = 100 })
    box.atomic(function()
      for _, session in ipairs(batch) do
        sessions:delete(session[1])
      end
    end)
    removed = removed + #batch
    ctx:checkpoint() -- between transactions, since it may yield
  until #batch == 0
  log.info("removed %d sessions, and %d are left", removed, sessions:count())
end)

assert(require("synapsys.host.tarantool").attach(worker))
