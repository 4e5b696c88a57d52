--- Small files through which nginx's workers tell each other things. A reader sees a whole one.
local json = require("synapsys.json")

local notes = {}

---@param path string
---@return any
function notes.read(path)
  local file = io.open(path, "rb")
  local text = file and file:read("*a")
  if file then
    file:close()
  end
  return text and (json.decode(text))
end

--- A note that cannot be written is removed, as an old one would mislead.
---@param path string
---@param value any nil to remove it
---@return boolean written
function notes.write(path, value)
  local draft = path .. ".new"
  local file = value ~= nil and io.open(draft, "wb")
  local written = file and file:write((json.encode(value)))
  if file and file:close() and written and os.rename(draft, path) then
    return true
  end
  os.remove(draft)
  os.remove(path)
  return false
end

return notes
