--- The `Authorization: Bearer TOKEN` header, for the servers that check one.
local bearer = {}

--- The token, or "" if there is none. Never nil, which would equal a secret that was left unset.
---@param headers table<string, any> under lowercase names
---@return string
function bearer.token(headers)
  local header = headers.authorization
  return type(header) == "string" and header:match("^%s*[Bb][Ee][Aa][Rr][Ee][Rr]%s+(%S+)%s*$") or ""
end

return bearer
