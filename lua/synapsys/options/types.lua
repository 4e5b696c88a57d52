--- The types of value that an option can take. Each function returns the clean value, or nil and
--- what was expected.
local duration = require("synapsys.options.duration")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")

-- Not called as methods: in a game's sandbox other scripts can replace the string metatable's
-- functions, and some of these strings are secrets.
local find, gsub, lower = string.find, string.gsub, string.lower

local types = {}

local LONGEST_NAME = 255
local LONGEST_TIMEOUT = 86400
local LIKELY_MILLISECONDS = 1000

types.trim = schema.trim
types.duration = duration.seconds

--- Text that is taken exactly as it is given, as ids are.
---@type synapsys.Type
function types.text(value)
  return type(value) == "string" and value ~= "" and value or nil, "a non-empty string"
end

--- Text that the system can take as a path or an argument.
---@type synapsys.Type
function types.path(value)
  return types.text(value) and not find(value, "\0", 1, true) and value or nil, "a path"
end

---@type synapsys.Type
function types.name(value)
  local name = type(value) == "string" and types.trim(value) or ""
  if #name == 0 or #name > LONGEST_NAME or find(name, "[%z\1-\31\127]") then
    return nil, "a name of 1 to " .. LONGEST_NAME .. " bytes without control characters"
  elseif not native.is_utf8(name) then
    return nil, "valid UTF-8"
  end
  return name
end

local BOOLEANS = { ["true"] = true, ["1"] = true, yes = true, on = true }
for _, word in ipairs({ "false", "0", "no", "off" }) do
  BOOLEANS[word] = false
end

---@type synapsys.Type
function types.boolean(value)
  return BOOLEANS[lower(tostring(value))], "true or false (or 1/0, yes/no, on/off)"
end

---@type synapsys.Type
function types.callback(value)
  if type(value) == "function" then
    return value
  end
  local meta = getmetatable(value)
  return type(meta) == "table" and meta.__call and value or nil, "a function"
end

---@type synapsys.Type
function types.table(value)
  return type(value) == "table" and value or nil, "a table"
end

---@type synapsys.Type
function types.timeout(value)
  local seconds, expected = duration.seconds(value)
  if seconds and (seconds == 0 or seconds > LONGEST_TIMEOUT) then
    return nil, "more than zero and at most a day"
  end
  return seconds, expected
end

--- A timeout or an interval among the settings. Other SDKs read a bare number as milliseconds, so
--- one that looks copied from there is refused.
---@type synapsys.Type
function types.time_setting(value)
  if type(value) == "number" and value >= LIKELY_MILLISECONDS and value < math.huge then
    return nil, duration.spellings(string.format("%.14g", value))
  end
  return types.timeout(value)
end

--- One of some words, in any case.
---@param words string[]
---@param synonyms? table<string, string> other words that are taken to mean one of them
---@return synapsys.Type
function types.word(words, synonyms)
  local meanings, expected = {}, "one of " .. table.concat(words, ", ")
  for _, word in ipairs(words) do
    meanings[word] = word
  end
  for synonym, word in pairs(synonyms or {}) do
    meanings[synonym] = meanings[word]
  end
  return function(value)
    return meanings[value] or (type(value) == "string" and meanings[lower(value)]) or nil, expected
  end
end

---@param ... string
---@return synapsys.Type
function types.one_of(...)
  return types.word({ ... })
end

-- As other logging libraries name them.
local LEVEL_SYNONYMS = {
  trace = "debug",
  information = "info",
  notice = "info",
  warning = "warn",
  err = "error",
  critical = "error",
  fatal = "error",
  none = "silent",
  off = "silent",
}

types.level = types.word({ "debug", "info", "warn", "error" }, LEVEL_SYNONYMS)
types.threshold = types.word({ "debug", "info", "warn", "error", "silent" }, LEVEL_SYNONYMS)

---@param least integer
---@param most integer
---@return synapsys.Type
function types.integer(least, most)
  return function(value)
    local number = type(value) == "string" and find(value, "^%d+$") and tonumber(value) or value
    if type(number) == "number" and number >= least and number <= most and number % 1 == 0 then
      return math.floor(number)
    end
    return nil, string.format("a whole number from %d to %d", least, most)
  end
end

---@type synapsys.Type
function types.token(value)
  if type(value) == "string" and find(lower(value), "^bearer ") then
    return nil, 'the token alone, without "Bearer"'
  elseif type(value) ~= "string" or #value > 8192 or find(value, "[^!-~]") then
    return nil, "at most 8192 printable ASCII characters without spaces or line breaks"
  end
  return value
end

---@type synapsys.Type
function types.file(value)
  if not types.path(value) then
    return nil, "the path of a file"
  end
  local problem = native.why_unreadable(value)
  return not problem and value or nil, problem and "the path of a readable file (" .. problem .. ")"
end

---@type synapsys.Type
function types.url(value)
  if type(value) ~= "string" or not find(value, "^[Hh][Tt][Tt][Pp][Ss]?://") then
    return nil, "a URL that starts with http:// or https://"
  end
  local scheme, problem = native.parse_url(value)
  if not scheme then
    return nil, "a valid URL (" .. problem .. ")"
  end
  return value
end

--- A URL that a bearer token will be sent to.
---@type synapsys.Type
function types.endpoint(value)
  local url, expected = types.url(value)
  if url and (select(4, native.parse_url(url)) or find(url, "[?#]")) then
    return nil, "a URL without a user name, password, query or fragment"
  end
  return url, expected
end

---@type synapsys.Type
function types.base_url(value)
  local url, expected = types.endpoint(value)
  return url and gsub(url, "/+$", ""), expected
end

local PROXY_SCHEMES = types.one_of("http", "https", "socks4", "socks4a", "socks5", "socks5h")

---@type synapsys.Type
function types.proxy(value)
  local scheme = type(value) == "string" and native.parse_url(value, true)
  return PROXY_SCHEMES(scheme) and value, "a proxy's URL, such as http://proxy:3128"
end

---@type synapsys.Type
function types.logger(value)
  if type(value) == "table" or type(value) == "userdata" then
    local complete = pcall(function()
      assert(value.debug and value.info and value.warn and value.error)
    end)
    if complete then
      return function(level, message)
        value[level](value, message)
      end
    end
  end
  return types.callback(value),
    "a function(level, message), or an object with debug, info, warn and error methods"
end

return types
