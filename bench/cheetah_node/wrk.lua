-- The script for wrk. Its arguments are those of messages.lua.
-- luacheck: globals wrk init request
local HEADERS = { Authorization = "Bearer alice-secret", ["Content-Type"] = "application/json" }
local next_message

function init(arguments)
  next_message = dofile("bench/cheetah_node/messages.lua")(arguments[1], tonumber(arguments[2]))
end

function request()
  return wrk.format("POST", nil, HEADERS, next_message())
end
