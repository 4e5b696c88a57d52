--- What passes between a worker and a child that is Lua, over two pipes.
---
--- A message is a letter, its text's size in eight hexadecimal digits, and the text. Down go one
--- message, about the run, and then single bytes: a cancellation's letter, or "." once a line has
--- been logged. Up come the messages below. The capitals are acted on natively, in
--- csrc/io/child_routes.c, so they never wait for the worker's Lua.
local link = {
  STDOUT_LINE = "O",
  STDERR_LINE = "E",
  SHIELDED = "S",
  UNSHIELDED = "U", -- also says that the child holds a context
  RUN = "r",
  LOG = "l",
  PROGRESS = "p",
  OUTCOME = "o",

  LOGGED = ".",
  ---@type table<string, synapsys.CancelReason>
  REASONS = { s = "stop", d = "shutdown", t = "timeout", c = "cancel" },

  HEAD = 9,
  MOST_BYTES = 64 * 1024 * 1024,
}

---@param kind string
---@param text string
---@return string
function link.message(kind, text)
  return ("%s%08x"):format(kind, #text) .. text
end

--- Iterates over the kind and the text of whole messages.
---@param messages string
---@return fun(): string?, string
function link.each(messages)
  local at = 1
  return function()
    if at > #messages then
      return nil, ""
    end
    local kind, first = messages:sub(at, at), at + link.HEAD
    at = first + tonumber(messages:sub(at + 1, first - 1), 16)
    return kind, messages:sub(first, at - 1)
  end
end

return link
