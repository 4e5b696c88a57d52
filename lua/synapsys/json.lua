--- Exact JSON: `[]` is not `{}`, null is not absent, and integers keep their digits on every VM.
local native = require("synapsys.native")

local loaded = package.loaded

---@class synapsys.json
local json = {}

--- JSON null. The same value as `cjson.null`.
---@type lightuserdata
json.null = native.json_null

local array_mt = {}

local number_mt = {
  __tostring = function(number)
    return number[1]
  end,
  __eq = function(a, b)
    return a[1] == b[1] and getmetatable(a) == getmetatable(b)
  end,
}

local NO_CJSON = {}

--- Marks a table as an array, so that it is written as `[]` when empty.
---@generic T: table
---@param list? T
---@return T
function json.array(list)
  return setmetatable(list or {}, array_mt)
end

--- A number that is written with exactly these digits. `tostring` gives them back.
---@param digits string
---@return table
function json.number(digits)
  return setmetatable({ digits }, number_mt)
end

--- What a value is in JSON, judged without looking inside it. Nil if it has no JSON form.
---@param value any
---@return "object"|"array"|"string"|"number"|"boolean"|"null"|nil
function json.type(value)
  local kind = type(value)
  if kind == "string" or kind == "number" or kind == "boolean" then
    return kind --[[@as "string"|"number"|"boolean"]]
  end
  local cjson = loaded.cjson or loaded["cjson.safe"] or NO_CJSON
  if kind == "table" then
    local meta = getmetatable(value)
    if meta == number_mt then
      return "number"
    end
    local marked = meta
      and (meta == array_mt or meta == cjson.array_mt or meta == cjson.empty_array_mt)
    return (rawget(value, 1) ~= nil or (marked and next(value) == nil)) and "array" or "object"
  elseif kind == "cdata" then
    return "number"
  elseif value == json.null then
    return "null"
  end
  return value ~= nil and value == cjson.empty_array and "array" or nil
end

---@class synapsys.json.Options
---@field limit? integer the most bytes to write (64 MiB)
---@field repair? boolean write invalid UTF-8 as U+FFFD instead of refusing it

--- Writes a value as JSON. An empty table is `{}` unless it is marked as an array.
---@param value any
---@param options? synapsys.json.Options
---@return string? text
---@return string? problem what cannot be written, and where it is
function json.encode(value, options)
  local cjson = loaded.cjson or loaded["cjson.safe"] or NO_CJSON
  local text, problem, path = native.json_encode(
    value,
    options and options.limit or 64 * 1024 * 1024,
    options and options.repair,
    array_mt,
    number_mt,
    cjson.array_mt or false,
    cjson.empty_array_mt or false,
    cjson.empty_array or false
  )
  if text then
    return text
  end
  return nil, path == "" and problem or problem .. " (at " .. path .. ")"
end

--- Reads strict JSON. An integer that this VM's numbers cannot hold comes as a `json.number`.
---@type fun(text: string): value: any, problem: string?
json.decode = native.json_decoder(array_mt, number_mt)

return json
