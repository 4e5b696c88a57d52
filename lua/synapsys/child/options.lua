--- Checks the arguments and options of a program, and turns them into a plan.
local duration = require("synapsys.options.duration")
local entries = require("synapsys.base.entries")
local errors = require("synapsys.base.errors")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

---@alias synapsys.ExecOutput "log"|"return"|{ file: string }|fun(line: string)

---@class synapsys.ExecOptions
---@field stdin? string default: the null device
---@field stdout? synapsys.ExecOutput default "log"
---@field stderr? synapsys.ExecOutput default "log"
---@field env? table<string, string|number|false> laid over the worker's; false removes one
---@field cwd? string
---@field grace? synapsys.Duration between SIGTERM and SIGKILL; default: the process's
---@field max_bytes? integer of a stream that is returned, or of one line; default 64 MiB

local options = {}

local find = string.find

---@param value any
---@return string?
---@return string
local function word(value)
  if type(value) == "number" then
    return value % 1 == 0 and math.abs(value) < 2 ^ 63 and string.format("%d", value) or tostring(
      value
    ),
      ""
  elseif type(value) ~= "string" then
    return nil, "a string or a number, not " .. (value == nil and "nil" or "a " .. type(value))
  end
  return not find(value, "\0", 1, true) and value or nil, "text without a NUL byte"
end

---@type synapsys.Type
local function path(value)
  return type(value) == "string" and value ~= "" and word(value) or nil, "a path without a NUL byte"
end

---@type synapsys.Type
local function text(value)
  return type(value) == "string" and value or nil, "a string"
end

local NAMED_OUTPUT = types.one_of("log", "return")

---@type synapsys.Type
local function output(value)
  local is_file = type(value) == "table" and path(value.file) and not next(value, (next(value)))
  return is_file and { file = value.file } or NAMED_OUTPUT(value) or types.callback(value),
    '"log", "return", { file = path } or a function(line)'
end

---@type synapsys.Type
local function variables(given)
  if type(given) ~= "table" then
    return nil, "a table of variables"
  end
  local clean = {}
  for name, value in entries(given) do
    if not path(name) or find(name, "=", 1, true) then
      return nil, "a table whose keys are names, without = or a NUL byte"
    end
    local text_of_value, expected = word(value)
    if not text_of_value and value ~= false then
      return nil, ("a table in which %s is false or %s"):format(name, expected)
    end
    clean[name] = text_of_value or false
  end
  return clean
end

---@type synapsys.Field[]
local FIELDS = {
  { "stdin", text, verbatim = true, secret = true },
  { "stdout", output, default = "log" },
  { "stderr", output, default = "log" },
  { "env", variables },
  { "cwd", path, verbatim = true },
  { "grace", duration.seconds },
  { "max_bytes", types.integer(0, 2147483647), default = 67108864 },
}

--- A copy of the list, as strings. A hole raises, since it would silently drop what follows.
---@param list table
---@param count integer
---@param what string
---@return string[]
function options.words(list, count, what)
  local words = {}
  for index = 1, count do
    local clean, expected = word(list[index])
    words[index] = clean or errors.misuse("%s: word %d must be %s", what, index, expected)
  end
  return words
end

--- Raises for a mistake.
---@param argv any
---@param given any
---@param what string
---@return string[] words
---@return synapsys.ExecOptions values
function options.read(argv, given, what)
  if type(argv) ~= "table" or argv[1] == nil or argv[1] == "" then
    errors.misuse(
      '%s takes a list of the program and its arguments, such as { "ls", "-l" }; for a shell, '
        .. 'use { "sh", "-c", command }',
      what
    )
  end
  local count = 0
  for key in entries(argv) do
    if type(key) ~= "number" then
      errors.misuse("%s: pass '%s' in the options, after the list of words", what, tostring(key))
    end
    count = key > count and key or count
  end
  return options.words(argv, count, what), schema.read(FIELDS, given, what)
end

return options
