--- Tees the functions that write output, so that a run's share is also sent to Core.
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local stdlib = require("synapsys.base.stdlib")

---@class synapsys.Tap
---@field closed? boolean it only passes calls on now
---@field native? any set if C does the copying

--- A function to tee: its table, its key, and what makes the replacement.
---@class synapsys.Site
---@field [1] table
---@field [2] string
---@field [3] fun(original: function, tap: synapsys.Tap): function

---@class synapsys.Patch: synapsys.Tap
---@field site synapsys.Site
---@field original function
---@field replacement function
---@field holders table<any, true>

local capture = {}

local is_native, may_be_in_task = native.is_c_function, current.may_be_in_task

---@type table<synapsys.Patch, true>
local patches = {}

--- What each replacement stands for, in case other code saves one and puts it back later.
---@type table<function, function>
local originals = setmetatable({}, { __mode = "k" })

--- A replacement written in Lua may call another teed function, which would copy the text twice.
---@param original function
---@return function
local function quietly(original)
  if is_native(original) then
    return original
  end
  return function(...)
    return errors.rethrow(current.pcall_muted(original, ...))
  end
end

---@param print function
---@param copy function returns its arguments, as text if it has copied them
---@return function
local function around_print(print, copy)
  if is_native(print) then
    return function(...)
      if may_be_in_task() then
        return print(copy(...))
      end
      return print(...)
    end
  end
  local quiet_print = quietly(print)
  return function(...)
    if not current.output() then
      return print(...)
    end
    copy(...)
    return quiet_print(...)
  end
end

--- LuaJIT's write returns true where Lua 5.3's returns the file. A body gets the file on both.
local function chainable(file, written, ...)
  if written == true then
    return file
  end
  return written, ...
end

---@param original function
---@param copy function returns the stream, if it has copied what is written to it
---@return function
local function around_write(original, copy)
  local write = quietly(original)
  return function(...)
    local file = may_be_in_task() and copy(...)
    if file then
      return chainable(file, write(...))
    end
    return write(...)
  end
end

--- C does the copying. It calls the original too if that is quicker than a wrapper in Lua.
---@param kind "print"|"io.write"|"file:write"
---@return fun(original: function, tap: synapsys.Tap): function
local function standard_tee(kind)
  return function(original, tap)
    local io, is_print = stdlib.io or {}, kind == "print"
    local helper = is_print and tostring or io.output
    local copy, tee, calls_original =
      native.tee(original, current.outputs, current.output, helper, io.stdout, io.stderr, kind)
    tap.native = tee
    return calls_original and copy or (is_print and around_print or around_write)(original, copy)
  end
end

--- `print`, `io.write`, and the `write` method of files, as far as the host has them.
---@param bodies_io? table the `io` that bodies see, if it is not ours
---@return synapsys.Site[]
function capture.standard_sites(bodies_io)
  local io, sites = stdlib.io, { { _G, "print", standard_tee("print") } }
  if io then
    sites[2] = { bodies_io or io, "write", standard_tee("io.write") }
    local files = io.type(io.stdout) and getmetatable(io.stdout).__index
    sites[3] = files and { files, "write", standard_tee("file:write") }
  end
  return sites
end

--- One of the host's own functions, whose calls from inside a run the listener turns into lines.
---@param owner table
---@param key string
---@param listener fun(...: any): string?, boolean? the text, and whether it is an error
---@return synapsys.Site
function capture.listening_site(owner, key, listener)
  local function tee(original, tap)
    local quiet_original = quietly(original)
    return function(...)
      local task = not tap.closed and current.find()
      if not task then
        return original(...)
      end
      local text, is_error = listener(...)
      if text and task.output then
        task.output:log(is_error, text)
      end
      return quiet_original(...)
    end
  end
  return { owner, key, tee }
end

---@param site synapsys.Site
---@return synapsys.Patch?
local function patch_of(site)
  local owner, key = site[1], site[2]
  for patch in pairs(patches) do
    if patch.site[1] == owner and patch.site[2] == key then
      return patch
    end
  end
  local original = type(owner) == "table" and rawget(owner, key)
  if type(original) ~= "function" then
    return nil
  end
  original = originals[original] or original
  ---@type synapsys.Patch
  local patch = {
    site = site,
    original = original,
    replacement = original,
    closed = false,
    holders = setmetatable({}, { __mode = "k" }),
  }
  patch.replacement = site[3](original, patch)
  patches[patch], originals[patch.replacement] = true, original
  rawset(owner, key, patch.replacement)
  return patch
end

--- Tees the sites until every holder has released them.
---@param holder table
---@param sites synapsys.Site[]
function capture.hold(holder, sites)
  for _, site in ipairs(sites) do
    local patch = patch_of(site)
    if patch then
      patch.holders[holder] = true
    end
  end
end

---@param holder table
function capture.release(holder)
  for patch in pairs(patches) do
    patch.holders[holder] = nil
    if next(patch.holders) == nil then
      local owner, key = patch.site[1], patch.site[2]
      if rawget(owner, key) == patch.replacement then
        rawset(owner, key, patch.original) -- a body that has kept ours may yet be resumed
      else -- another library has wrapped ours, which stays in its chain and only passes on
        patch.closed = true
        if patch.native then
          patch.native:close()
        end
      end
      patches[patch] = nil
    end
  end
end

return capture
