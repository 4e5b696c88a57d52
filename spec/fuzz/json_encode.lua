-- Bytes choose a Lua value. It is refused exactly if it has no JSON form, and otherwise reads back,
-- in Jansson, the same as a naive encoding of it.
local canonical = ...
local json = require("synapsys.json")

local DEEPEST = 128

local input, position, encodable

local function take(count)
  position = position + count
  return input:sub(position - count, position - 1)
end

local function byte()
  return take(1):byte() or 0
end

local function unpacked(format)
  return (string.unpack(format, take(8) .. ("\0"):rep(8)))
end

local function refused(value)
  encodable = false
  return value, ""
end

local function string_of(value)
  encodable = encodable and utf8.len(value) ~= nil
  local escaped = value:gsub("[\0-\127]", function(character)
    return ("\\u%04x"):format(character:byte())
  end)
  return value, '"' .. escaped .. '"'
end

local function text()
  return string_of(take(byte() % 24))
end

local function float()
  local value = unpacked("<d")
  if value ~= value or math.abs(value) == math.huge then
    return refused(value)
  end
  local whole = math.abs(value) < 2 ^ 63 and math.tointeger(value)
  return value, whole and tostring(whole) or ("%.17e"):format(value)
end

local function integer()
  local value = unpacked("<j")
  return value, tostring(value)
end

local build

local function array(depth)
  local list, parts = json.array(), {}
  for index = 1, byte() % 4 do
    list[index], parts[index] = build(depth)
  end
  return list, "[" .. table.concat(parts, ",") .. "]"
end

local function object(depth)
  local members, parts = {}, {}
  for _ = 1, byte() % 4 do
    -- Jansson refuses a zero byte in a key.
    local key, written_key = string_of((take(byte() % 24):gsub("\0", "0")))
    if members[key] == nil then
      local value, written = build(depth)
      members[key], parts[#parts + 1] = value, written_key .. ":" .. written
    end
  end
  return members, "{" .. table.concat(parts, ",") .. "}"
end

local cycle = {}
cycle[1] = cycle
local MISFITS =
  { print, io.stdout, cycle, { [2] = 1 }, { 1, a = 1 }, { [1.5] = 1 }, { [true] = 1 }, { [0] = 1 } }

local function misfit()
  return refused(MISFITS[byte() % #MISFITS + 1])
end

local function constant()
  local choice = byte() % 3 + 1
  return ({ json.null, true, false })[choice], ({ "null", "true", "false" })[choice]
end

local MAKERS = { constant, text, float, integer, array, object, array, misfit }

function build(depth)
  local make = MAKERS[byte() % #MAKERS + 1]
  encodable = encodable and (depth < DEEPEST or (make ~= array and make ~= object))
  return make(depth + 1)
end

return function(bytes)
  input, position, encodable = bytes, 1, true
  local value, naive = build(0)
  local encoded, problem = json.encode(value)
  assert((encoded ~= nil) == encodable, problem or "a value with no JSON form was encoded")
  local repaired = json.encode(value, { repair = true })
  assert(not repaired or canonical(repaired) or select(2, canonical(repaired)), "repair gives JSON")
  if encoded then
    local expected = assert(canonical(naive))
    assert(canonical(encoded) == expected, "the value is kept")
    assert(canonical(json.encode((json.decode(encoded)))) == expected, "it reads back the same")
    assert(json.encode(value, { limit = #encoded }), "it fits a limit of its own size")
    assert(not json.encode(value, { limit = #encoded - 1 }), "it fits no smaller limit")
  end
end
