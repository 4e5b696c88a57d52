--- A child's end of the link. It is plain Lua, so a child that never uses its context loads no C.
local codec = require("synapsys.child.codec")
local link = require("synapsys.child.link")

---@class synapsys.About what the worker says of the run
---@field name string
---@field run_id? string
---@field grace number
---@field interpreter string
---@field module? string
---@field call? string its arguments, encoded

local parent = { DESCRIPTOR = 3 }

---@param descriptor integer
---@param mode string
---@return file*
local function open(descriptor, mode)
  local file, problem = io.open("/dev/fd/" .. descriptor, mode)
  if not file then
    error("[Synapsys] cannot reach the worker (is /dev/fd mounted?): " .. problem, 0)
  end
  file:setvbuf("no")
  return file
end

local down, up = open(parent.DESCRIPTOR, "rb"), open(parent.DESCRIPTOR + 1, "wb")

local size = assert(tonumber(down:read(link.HEAD):sub(2), 16))

---@type synapsys.About
parent.about = codec.decode(down:read(size))

--- Waits for one byte. Nil if the worker has gone.
---@return string?
function parent.receive()
  return down:read(1)
end

---@param kind string
---@param text? string
function parent.send(kind, text)
  up:write(link.message(kind, text or ""))
end

return parent
