--- Pages of a stream. A cursor is a position in the store's index, so any page costs the same.
local errors = require("synapsys.base.errors")
local options = require("synapsys.cheetah.node.options")
local schema = require("synapsys.options.schema")

local history = {}

---@class synapsys.cheetah.Page
---@field after? string the cursor of the page before
---@field limit? integer the most messages to return (1,000)
---@field last? integer instead of the other two: the newest so many messages

local PAGE_OPTIONS = {
  { "after", tostring },
  { "limit", options.count },
  { "last", options.count },
}
local PAGE_MESSAGES = 1000
local BEFORE_ALL = "0"

-- Messages can be large, so a page is fetched in steps and ends early once it is heavy.
local PAGE_BYTES = 16 * 1024 * 1024
local STEP = 50

local function is_cursor(store, text)
  return text:find(store.CURSOR) and not text:find(("%d"):rep(19))
end

local function fetch(store, principal, stream, cursor, limit, backwards)
  local found, bytes = {}, 0
  repeat
    local count = math.min(STEP, limit - #found)
    local rows, code, problem = store:read(principal, stream, cursor, count, backwards)
    if not rows then
      return nil, code, problem
    end
    for _, row in ipairs(rows) do
      found[#found + 1] = row
      cursor, bytes = row[1], bytes + #row[2]
    end
  until #rows < count or #found == limit or bytes >= PAGE_BYTES
  return found
end

---@param store synapsys.cheetah.Store
---@param principal string
---@param stream string
---@param page? synapsys.cheetah.Page
---@return string[]? texts
---@return string cursor_or_code
---@return string? problem
function history.read(store, principal, stream, page)
  page = schema.read(PAGE_OPTIONS, page, "history")
  local last, after = page.last, page.after
  if last and (after or page.limit) then
    errors.misuse("history takes last alone, without after or limit")
  elseif after == BEFORE_ALL then
    after = nil
  elseif after ~= nil and not is_cursor(store, after) then
    return nil, "invalid_cursor", "after must be a cursor that history returned"
  end
  local limit = last or page.limit or PAGE_MESSAGES
  local rows, code, problem = fetch(store, principal, stream, after, limit, last ~= nil)
  if not rows then
    return nil, assert(code), problem
  end
  local texts = {}
  for index = 1, #rows do
    texts[index] = rows[last and #rows + 1 - index or index][2]
  end
  local newest = rows[last and 1 or #rows]
  return texts, newest and newest[1] or after or BEFORE_ALL
end

return history
