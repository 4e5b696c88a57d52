--- Checks a value against a type, or a table of options against a list of fields.
local entries = require("synapsys.base.entries")
local errors = require("synapsys.base.errors")
local secrets = require("synapsys.base.secrets")
local stdlib = require("synapsys.base.stdlib")

-- Not called as methods: in a game's sandbox other scripts can replace the string metatable's
-- functions, and some of these strings are secrets.
local byte, find, match = string.byte, string.find, string.match

--- Returns the clean value, or nil and what was expected.
---@alias synapsys.Type fun(value: any): any, string?

---@class synapsys.Field
---@field [1] string the name
---@field [2] synapsys.Type
---@field default? any
---@field required? boolean
---@field secret? boolean never shown in a message
---@field verbatim? boolean never trimmed
---@field option_only? boolean has no variable

local schema = {}

local SPACE = byte(" ")

---@param text string
---@return string
function schema.trim(text)
  if text == "" or (byte(text) > SPACE and byte(text, -1) > SPACE) then
    return text
  end
  local first = find(text, "[^ \t\r\n]")
  return first and match(text, "^.*[^ \t\r\n]", first) or ""
end

--- A variable's value, without the quotes that some readers of env files leave on.
---@param name string
---@return string?
function schema.variable(name)
  local value = schema.trim(stdlib.getenv(name) or "")
  value = schema.trim(match(value, '^"(.*)"$') or match(value, "^'(.*)'$") or value)
  return value ~= "" and value or nil
end

---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local row = {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local diagonal = row[0]
    row[0] = i
    for j = 1, #b do
      local replaced = diagonal + (a:byte(i) == b:byte(j) and 0 or 1)
      diagonal = row[j]
      row[j] = math.min(replaced, row[j] + 1, row[j - 1] + 1)
    end
  end
  return row[#b]
end

--- The option that a wrong key resembles, or else all of them.
---@param fields synapsys.Field[]
---@param key string
---@return string
local function suggest(fields, key)
  local names, nearest, least = {}, nil, math.huge
  key = key:gsub("(%l)(%u)", "%1_%2"):gsub("[- ]", "_"):lower()
  for index, field in ipairs(fields) do
    local name = field[1]
    -- "url" means core_url, although "host" is fewer edits away.
    local is_part = find("_" .. name .. "_", "_" .. key .. "_", 1, true)
      or find("_" .. key .. "_", "_" .. name .. "_", 1, true)
    local distance = edit_distance(key, name)
    local score = is_part and distance / 10 or distance
    if (is_part or distance <= (#name + 1) / 3) and score < least then
      nearest, least = name, score
    end
    names[index] = name
  end
  return nearest and "did you mean '" .. nearest .. "'?"
    or "its options are " .. table.concat(names, ", ")
end

--- What is worked out once for each list of fields, so that a reading costs only what it is given.
---@type table<synapsys.Field[], table>
local plans = setmetatable({}, { __mode = "k" })

---@param fields synapsys.Field[]
local function new_plan(fields)
  local plan = { by_name = {}, if_absent = {} }
  for _, field in ipairs(fields) do
    plan.by_name[field[1]] = field
    if field.required or field.default ~= nil then
      plan.if_absent[#plan.if_absent + 1] = field
    end
  end
  plans[fields] = plan
  return plan
end

---@param value any
---@param is_secret? boolean
---@return string
local function show(value, is_secret)
  if type(value) == "string" then
    return is_secret and "" or string.format("; got %q", secrets.conceal(value))
  end
  local plain = not is_secret and (type(value) == "number" or type(value) == "boolean")
  return "; got " .. ((plain or value == nil) and tostring(value) or "a " .. type(value))
end

--- Returns the clean value, or nil and a sentence that names `what` and does not show the value.
---@param kind synapsys.Type
---@param value any
---@param what string
---@return any clean
---@return string? problem
function schema.try(kind, value, what)
  local clean, expected = kind(value)
  if clean == nil then
    return nil, what .. " must be " .. expected
  end
  return clean
end

--- The same, but raises.
---@param kind synapsys.Type
---@param value any
---@param what string
---@param shows_value? boolean
---@return any
function schema.check(kind, value, what, shows_value)
  local clean, expected = kind(value)
  if clean == nil then
    errors.misuse("%s must be %s%s", what, expected, shows_value and show(value) or "")
  end
  return clean
end

--- Nil for a value that is absent or blank.
---@param field synapsys.Field
---@param given any
---@param what string
---@param variable? string the one that it came from
---@return any
local function read_field(field, given, what, variable)
  if type(given) == "string" and not field.verbatim then
    given = schema.trim(given)
    given = given ~= "" and given or nil
  end
  if given == nil then
    return nil
  end
  local value, expected = field[2](given)
  if value == nil then
    local origin = variable and "from " .. variable or "an option of " .. what
    errors.misuse("%s (%s) must be %s%s", field[1], origin, expected, show(given, field.secret))
  end
  return value
end

---@param fields synapsys.Field[]
---@param values table<string, any> gets those that only a variable gives
---@param what string
---@param prefix string
---@return table<string, string> sources
local function read_variables(fields, values, what, prefix)
  local sources = {}
  for _, field in ipairs(fields) do
    local name, variable = field[1], prefix .. field[1]:upper()
    if values[name] ~= nil then
      sources[name] = "option"
    elseif field.option_only then
      sources[name] = "default"
    else
      values[name] = read_field(field, schema.variable(variable), what, variable)
      sources[name] = values[name] ~= nil and variable or "default"
    end
  end
  return sources
end

--- Returns the clean values and, given a prefix, where each came from. Raises if one is wrong.
---@param fields synapsys.Field[]
---@param options any
---@param what string whose options they are
---@param prefix? string of the variables that stand in for absent options
---@return table<string, any> values
---@return table<string, string>? sources "option", "default" or a variable's name
function schema.read(fields, options, what, prefix)
  if options ~= nil and type(options) ~= "table" then
    errors.misuse("%s takes a table of options; got a %s", what, type(options))
  end
  local plan, values = plans[fields] or new_plan(fields), {}
  for key, given in entries(options or values) do
    local field = plan.by_name[key]
    if not field then
      local name = secrets.conceal(tostring(key)):sub(1, 40)
      errors.misuse("%s has no option '%s'; %s", what, name, suggest(fields, name))
    end
    values[key] = read_field(field, given, what)
  end
  if options and getmetatable(options) then -- it may inherit some
    for name, field in entries(plan.by_name) do
      if values[name] == nil then
        values[name] = read_field(field, options[name], what)
      end
    end
  end
  local sources = prefix and read_variables(fields, values, what, prefix)
  for _, field in ipairs(plan.if_absent) do
    if values[field[1]] == nil and field.required then
      errors.misuse("%s needs the option %s", what, field[1])
    elseif values[field[1]] == nil then
      values[field[1]] = field.default
    end
  end
  return values, sources
end

return schema
