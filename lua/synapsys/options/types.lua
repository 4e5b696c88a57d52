--- The types of value that an option can take. Each function returns the clean value, or nil and
--- what was expected.
local duration = require("synapsys.options.duration")
local native = require("synapsys.native")

-- Not called as methods: in a game's sandbox other scripts can replace the string metatable's
-- functions, and some of these strings are secrets.
local find, gsub, lower, match = string.find, string.gsub, string.lower, string.match

---@alias synapsys.Type fun(value: any): any, string?

local types = {}

local LONGEST_NAME = 255
local LONGEST_TIMEOUT = 86400

---@param text string
---@return string
function types.trim(text)
  local first = find(text, "[^ \t\r\n]")
  return first and match(text, "^.*[^ \t\r\n]", first) or ""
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

---@param ... string
---@return synapsys.Type
function types.one_of(...)
  local choices, expected = {}, "one of " .. table.concat({ ... }, ", ")
  for _, choice in ipairs({ ... }) do
    choices[choice] = choice
  end
  return function(value)
    return choices[value] or (type(value) == "string" and choices[lower(value)]) or nil, expected
  end
end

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
  if type(value) ~= "string" or find(value, "%z") then
    return nil, "the path of a file"
  end
  local file, problem = io.open(value, "rb")
  if file then
    problem = select(2, file:read(0)) -- a folder opens, but cannot be read
    file:close()
  end
  return not problem and value or nil, "the path of a readable file (" .. tostring(problem) .. ")"
end

---@type synapsys.Type
function types.url(value)
  if type(value) ~= "string" or not find(lower(value), "^https?://") then
    return nil, "a URL that starts with http:// or https://"
  end
  local scheme, problem = native.parse_url(value)
  return scheme and value, "a valid URL (" .. problem .. ")"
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
