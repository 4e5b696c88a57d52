-- A worker with three jobs. Try it with: synapsys dev examples/worker.lua
-- CHECKSUM_FOLDER and TAIL_FILE choose what they work on: by default, here and a new file.
local synapsys = require("synapsys")

local FOLDER = os.getenv("CHECKSUM_FOLDER") or "."
local TAILED = os.getenv("TAIL_FILE")

local function files_under(folder)
  local quoted = "'" .. folder:gsub("'", [['\'']]) .. "'"
  local listing = assert(io.popen("cd -- " .. quoted .. " && find . -type f -print0"))
  local names = {}
  for name in listing:read("*a"):gmatch("%./([^%z]+)") do
    names[#names + 1] = name
  end
  listing:close()
  table.sort(names)
  return names
end

local function adler32(ctx, file)
  local low, high = 1, 0
  for block in file:lines(16384) do
    for index = 1, #block do
      low = (low + block:byte(index)) % 65521
      high = (high + low) % 65521
    end
    ctx:checkpoint() -- gives way to other jobs, and ends the run here after a stop
  end
  return ("%04x%04x"):format(high, low)
end

local worker = synapsys.new({ worker_name = "example" }) -- URL and token from the environment

worker:progressive("checksum", function(ctx)
  local names, bytes, file = files_under(FOLDER), 0, nil
  if #names == 0 then
    return nil, "there are no files under " .. FOLDER -- the run fails
  end
  ctx:defer(function()
    if file and io.type(file) == "file" then
      file:close()
    end
  end)
  for done, name in ipairs(names) do
    file = assert(io.open(FOLDER .. "/" .. name, "rb"))
    print(adler32(ctx, file) .. "  " .. name)
    bytes = bytes + file:seek()
    file:close()
    ctx:progress({ done = done, total = #names, message = name })
  end
  return { files = #names, bytes = bytes }
end)

worker:endless("tail", function(ctx)
  local path = TAILED or os.tmpname()
  local file = assert(io.open(path, "rb"))
  ctx:defer(function()
    file:close()
    print("closed " .. path)
    if not TAILED then
      os.remove(path)
    end
  end)
  file:seek("end")
  print("following " .. path)
  while true do
    io.write(file:read("*a"))
    ctx:sleep("100ms") -- a stop ends the run here
  end
end)

-- Any program can be a job. A stop ends it, and all that it has started.
worker:endless("clock", synapsys.command({ "sh", "-c", "while date; do sleep 1; done" }))

assert(worker:run())
