--- Checks a table of options against a list of fields.
local errors = require("synapsys.base.errors")
local types = require("synapsys.options.types")

---@class synapsys.Field
---@field [1] string the name
---@field [2] synapsys.Type
---@field default? any
---@field secret? boolean never shown in a message
---@field verbatim? boolean never trimmed
---@field option_only? boolean has no variable

local schema = {}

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

---@param fields synapsys.Field[]
---@param key string
---@return string
local function nearest_name(fields, key)
  local nearest, least = "", math.huge
  key = key:lower()
  for _, field in ipairs(fields) do
    local name = field[1]
    -- "url" means core_url, although "host" is fewer edits away.
    local is_part = #key > 2 and (name:find(key, 1, true) or key:find(name, 1, true))
    local distance = edit_distance(key, name) / (is_part and 10 or 1)
    if distance < least then
      nearest, least = name, distance
    end
  end
  return nearest
end

---@param fields synapsys.Field[]
---@param options table
---@param what string
local function refuse_unknown(fields, options, what)
  for key in pairs(options) do
    local known = false
    for _, field in ipairs(fields) do
      known = known or field[1] == key
    end
    if not known then
      local name = tostring(key):sub(1, 40)
      errors.misuse(
        "%s has no option '%s'; did you mean '%s'?",
        what,
        name,
        nearest_name(fields, name)
      )
    end
  end
end

---@param field synapsys.Field
---@param value any
---@return any
local function tidy(field, value)
  if type(value) ~= "string" or field.verbatim then
    return value
  end
  value = types.trim(value)
  return value ~= "" and value or nil
end

---@param field synapsys.Field
---@param value any
---@return string
local function show(field, value)
  if type(value) == "string" then
    return field.secret and "" or string.format("; got %q", value)
  end
  local plain = not field.secret and (type(value) == "number" or type(value) == "boolean")
  return "; got " .. (plain and tostring(value) or "a " .. type(value))
end

--- Returns the clean values, and where each came from. Raises at the first wrong one.
---@param fields synapsys.Field[]
---@param options any
---@param what string whose options they are
---@param prefix? string of the variables that stand in for absent options
---@return table<string, any> values
---@return table<string, string> sources "option", "default" or a variable's name
function schema.read(fields, options, what, prefix)
  if options ~= nil and type(options) ~= "table" then
    errors.misuse("%s takes a table of options; got a %s", what, type(options))
  end
  options = options or {}
  refuse_unknown(fields, options, what)
  local values, sources = {}, {}
  for _, field in ipairs(fields) do
    local name = field[1]
    local given, source = tidy(field, options[name]), "option"
    if given == nil and prefix and not field.option_only then
      source = prefix .. name:upper()
      given = tidy(field, os.getenv(source))
    end
    if given == nil then
      values[name], sources[name] = field.default, "default"
    else
      local value, expected = field[2](given)
      if value == nil then
        local origin = source == "option" and "an option of " .. what or "from " .. source
        errors.misuse("%s (%s) must be %s%s", name, origin, expected, show(field, given))
      end
      values[name], sources[name] = value, source
    end
  end
  return values, sources
end

--- Checks one argument, and returns its clean value.
---@param kind synapsys.Type
---@param value any
---@param what string
---@return any
function schema.check(kind, value, what)
  local clean, expected = kind(value)
  if clean == nil then
    errors.misuse("%s must be %s", what, expected)
  end
  return clean
end

return schema
