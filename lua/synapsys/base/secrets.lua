--- The SDK's credentials, which the native side masks in every log line that it sends.
local native = require("synapsys.native")

-- Not called as methods: in a game's sandbox other scripts can replace those.
local byte, char, format = string.byte, string.char, string.format
local gsub, match = string.gsub, string.match

local secrets = {}

--- Returns the text with "[token]" in place of each credential, and of `also`.
---@type fun(text: string, also?: string): string
secrets.conceal = native.conceal

---@param character string
---@return string
local function percent_encode(character)
  return format("%%%02X", byte(character))
end

---@param digits string
---@return string
local function percent_decode(digits)
  return char(tonumber(digits, 16))
end

--- Hides a credential for as long as `holder` lives: as it is, and as JSON or a URL spells it.
---@param holder table gets objects that show nothing
---@param credential any ignored unless it is a string
function secrets.hide(holder, credential)
  if type(credential) == "string" then
    holder[#holder + 1] = native.hide(credential)
    holder[#holder + 1] = native.hide((gsub(credential, '["\\]', "\\%0")))
    holder[#holder + 1] = native.hide((gsub(credential, '["\\/]', "\\%0")))
    holder[#holder + 1] = native.hide((gsub(credential, "[^%w._~-]", percent_encode)))
  end
end

--- The same for the password in a URL.
---@param holder table
---@param url? string
function secrets.hide_password(holder, url)
  local password = url and match(gsub(url, "^%w+://", ""), "^[^:]*:(.*)@")
  if password then
    secrets.hide(holder, password)
    secrets.hide(holder, (gsub(password, "%%(%x%x)", percent_decode)))
  end
end

return secrets
