--- Turns values into text that another interpreter turns back exactly. Tables that are shared, or
--- hold themselves, stay so. It loads no C unless it meets one of JSON's special values.
local jit = require("synapsys.base.stdlib").jit

-- Compiled by some builds of LuaJIT, Debian 12's among them, the walk below now and then skips a
-- table's entries: https://github.com/LuaJIT/LuaJIT/issues/827 describes such a fault.
if jit and jit.off then
  jit.off(true, true)
end

local codec = {}

local MOST_DEPTH = 1000
local LARGEST_EXACT = 2 ^ 53

local math_type = rawget(math, "type")
local format, match, sub = string.format, string.match, string.sub
local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

local function json()
  return require("synapsys.json")
end

---@param number number
---@return string
local function write_number(number)
  if number ~= number then
    return "?"
  elseif math_type and math_type(number) == "integer" then
    return format("i%d;", number)
  elseif number == math.huge or number == -math.huge then
    return number > 0 and "+" or "-"
  end
  local whole = number % 1 == 0 and math.abs(number) <= LARGEST_EXACT and 1 / number ~= -math.huge
  if whole and not math_type then
    return format("i%.0f;", number)
  end
  local digits = format("%.17g", number):gsub(",", ".") -- a locale may have changed the point
  return "d" .. digits .. (digits:find("[.e]") and ";" or ".0;")
end

---@param value table
---@return string? tag nil if its metatable cannot follow it
local function table_tag(value)
  local meta = getmetatable(value)
  if meta == nil then
    return "{"
  elseif json().type(value) == "number" then
    return "#"
  end
  local is_array = json().type(setmetatable({}, type(meta) == "table" and meta or nil)) == "array"
  return is_array and "[" or nil
end

---@class synapsys.codec.Writer
---@field ids table<table, integer>
---@field tables integer
---@field size integer
---@field [integer] string

---@param out synapsys.codec.Writer
---@param value any
---@param depth integer
---@return string? what cannot cross
---@return string? path where it is
local function write(out, value, depth)
  local kind = type(value)
  local piece
  if kind == "string" then
    piece = "s" .. #value .. ";" .. value
  elseif kind == "number" then
    piece = write_number(value)
  elseif kind == "boolean" or kind == "nil" then
    piece = value and "t" or value == false and "f" or "n"
  elseif kind ~= "table" then
    if kind ~= "userdata" or not rawequal(value, json().null) then
      return kind == "thread" and "a coroutine" or "a " .. kind, ""
    end
    piece = "z"
  elseif out.ids[value] then
    piece = "@" .. out.ids[value] .. ";"
  elseif depth > MOST_DEPTH then
    return format("a table nested more than %d deep", MOST_DEPTH)
  else
    local tag = table_tag(value)
    if not tag then
      return "a table with a metatable", ""
    end
    out.tables, out.size = out.tables + 1, out.size + 1
    out.ids[value], out[out.size] = out.tables, tag
    for key, item in next, value do
      local bad_key = write(out, key, depth + 1)
      if bad_key then
        return bad_key .. " as a key", ""
      end
      local what, path = write(out, item, depth + 1)
      if what then
        local step = type(key) == "string" and "." .. key or "[" .. tostring(key) .. "]"
        return what, path and step .. path
      end
    end
    piece = "}"
  end
  out.size = out.size + 1
  out[out.size] = piece
end

--- The values as text; or nil, why not, and which of them it is.
---@param ... any
---@return string? text
---@return string? problem
---@return integer? position
function codec.encode(...)
  local values, out = { ... }, { ids = {}, tables = 0, size = 0 }
  for position = 1, select("#", ...) do
    local what, path = write(out, values[position], 1)
    if what then
      local place = path and path ~= "" and " (at " .. path:gsub("^%.", "") .. ")" or ""
      return nil, what .. place .. " cannot cross to another process", position
    end
  end
  return table.concat(out)
end

local CONSTANTS = { t = true, f = false, ["+"] = math.huge, ["-"] = -math.huge, ["?"] = 0 / 0 }

---@param text string
---@param at integer
---@param tables table[]
---@return any value
---@return integer following
local function read(text, at, tables)
  local tag = sub(text, at, at)
  if CONSTANTS[tag] ~= nil or tag == "n" then
    return CONSTANTS[tag], at + 1
  elseif tag == "z" then
    return json().null, at + 1
  elseif tag == "{" or tag == "[" or tag == "#" then
    local value = tag == "{" and {} or tag == "[" and json().array() or json().number("0")
    tables[#tables + 1], at = value, at + 1
    while sub(text, at, at) ~= "}" do
      local key
      key, at = read(text, at, tables)
      value[key], at = read(text, at, tables)
    end
    return value, at + 1
  end
  local digits, following = match(text, "^([^;]+);()", at + 1)
  local number = assert(tonumber(digits or ""), "[Synapsys] another process sent a damaged value")
  if tag == "s" then
    return sub(text, following, following + number - 1), following + number
  elseif tag == "i" and not math_type and format("%.0f", number) ~= digits then
    error("[Synapsys] the integer " .. digits .. " is too large for this Lua's numbers", 0)
  end
  return tag == "@" and tables[number] or number, following
end

---@param text string
---@return any ...
function codec.decode(text)
  local values, count, tables, at = {}, 0, {}, 1
  while at <= #text do
    count = count + 1
    values[count], at = read(text, at, tables)
  end
  return unpack(values, 1, count)
end

return codec
