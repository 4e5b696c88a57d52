--- The types of a message's fields. Unlike options, they are taken exactly as they were sent.
--- A check returns nothing, or a text that names the field and does not repeat its value.
local json = require("synapsys.json")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local fields = {}

local LONGEST_NAME = 1024
local LARGEST_EXACT = 2 ^ 53 - 1

local ARTICLED = {
  object = "an object",
  array = "an array",
  string = "a string",
  number = "a number",
  boolean = "a boolean",
  null = "null",
}

---@return synapsys.Type
local function json_type(wanted)
  return function(value)
    local found = json.type(value)
    if found == wanted then
      return value
    end
    return nil, ARTICLED[wanted] .. ", not " .. ARTICLED[found]
  end
end

fields.object = json_type("object")
fields.array = json_type("array")
fields.string = json_type("string")
fields.boolean = json_type("boolean")
fields.text = types.text

---@param longest integer
---@return synapsys.Type
function fields.text_within(longest)
  local expected = "a string of 1 to " .. longest .. " bytes"
  return function(value)
    return types.text(value) and #value <= longest and value or nil, expected
  end
end

--- An id or a stream's name.
fields.name = fields.text_within(LONGEST_NAME)

---@type synapsys.Type
function fields.positive(value)
  local number = type(value) == "number" and value
    or json.type(value) == "number" and tonumber(tostring(value))
  return number and number > 0 and number < math.huge and value or nil, "a positive, finite number"
end

--- True for a whole number from `least` up that every VM holds exactly.
---@param value any
---@param least integer
---@return boolean
function fields.is_whole(value, least)
  return type(value) == "number" and value >= least and value <= LARGEST_EXACT and value % 1 == 0
end

---@type synapsys.Type
function fields.ordinal(value)
  return fields.is_whole(value, 1) and value or nil, "a whole number from 1 to 2^53 - 1"
end

---@param words string[]
---@return synapsys.Type
function fields.one_of(words)
  local in_any_case = types.word(words)
  return function(value)
    local word, expected = in_any_case(value)
    return word == value and word or nil, expected
  end
end

---@param kind synapsys.Type
---@param value any
---@param path string
---@return string? problem
function fields.required(kind, value, path)
  if value == nil then
    return path .. " is required"
  end
  local _, problem = schema.try(kind, value, path)
  return problem and value == "" and path .. " must not be empty" or problem
end

---@param kind synapsys.Type
---@param value any
---@param path string
---@return string? problem
function fields.optional(kind, value, path)
  return value ~= nil and fields.required(kind, value, path) or nil
end

--- Checks that a value is an array of objects, then calls `visit` on each until one is refused.
---@param list any
---@param path string
---@param visit fun(item: table, path: string): string?
---@return string? problem
function fields.each_object(list, path, visit)
  local problem = fields.required(fields.array, list, path)
  local index = 0
  while not problem and index < #list do
    local item_path = ("%s[%d]"):format(path, index)
    index = index + 1
    problem = fields.required(fields.object, list[index], item_path)
      or visit(list[index], item_path)
  end
  return problem
end

--- Checks that an id is not yet in `seen`, and adds it.
---@param id string
---@param path string
---@param seen table<string, boolean>
---@return string? problem
function fields.unique(id, path, seen)
  if seen[id] then
    return path .. " appears twice in the snapshot"
  end
  seen[id] = true
end

return fields
