--- Tees the functions that write output, so that a run's share is also sent to Core.
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")
local stdlib = require("synapsys.base.stdlib")

---@class synapsys.Tap
---@field output fun(): any the native run that gets a copy, if any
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

local is_native = native.is_c_function

---@type table<synapsys.Patch, true>
local patches = {}

local function no_output() end

local function rethrow(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

--- A replacement written in Lua may call another teed function, which would copy the text twice.
---@param original function
---@return function
local function quietly(original)
  if is_native(original) then
    return original
  end
  return function(...)
    return rethrow(current.pcall_muted(original, ...))
  end
end

---@param print function
---@param tap synapsys.Tap
---@return function
local function tee_print(print, tap)
  local quiet_print, takes_text = quietly(print), is_native(print)
  return function(...)
    local output = tap.output()
    if not output then
      return print(...)
    elseif takes_text then
      return print(output:print(tostring, ...))
    end
    output:print(tostring, ...)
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
---@param tap synapsys.Tap
---@return function
local function tee_io_write(original, tap)
  local io = stdlib.io
  local write, default_output, stdout, stderr = quietly(original), io.output, io.stdout, io.stderr
  return function(...)
    local output = tap.output()
    if output then
      local file = default_output()
      if file == stdout or file == stderr then
        output:write(file == stderr, ...)
        return chainable(file, write(...))
      end
    end
    return write(...)
  end
end

---@param original function
---@param tap synapsys.Tap
---@return function
local function tee_file_write(original, tap)
  local io = stdlib.io
  local write, stdout, stderr = quietly(original), io.stdout, io.stderr
  return function(file, ...)
    local output = (file == stdout or file == stderr) and tap.output()
    if output then
      output:write(file == stderr, ...)
      return chainable(file, write(file, ...))
    end
    return write(file, ...)
  end
end

--- Where Lua is not compiled, the tees above would cost a third of a print, so C has its own.
---@param kind "print"|"io.write"|"file:write"
---@param in_lua fun(original: function, tap: synapsys.Tap): function
---@return fun(original: function, tap: synapsys.Tap): function
local function in_c_or(kind, in_lua)
  return function(original, tap)
    local io = stdlib.io or {}
    local helper = kind == "print" and tostring or io.output
    local in_c, tee =
      native.tee(original, current.outputs, current.output, helper, io.stdout, io.stderr, kind)
    tap.native = tee
    return in_c or in_lua(original, tap)
  end
end

--- `print`, `io.write`, and the `write` method of files, as far as the host has them.
---@param bodies_io? table the `io` that bodies see, if it is not ours
---@return synapsys.Site[]
function capture.standard_sites(bodies_io)
  local io, sites = stdlib.io, { { _G, "print", in_c_or("print", tee_print) } }
  if io then
    sites[2] = { bodies_io or io, "write", in_c_or("io.write", tee_io_write) }
    local files = io.type(io.stdout) and getmetatable(io.stdout).__index
    sites[3] = files and { files, "write", in_c_or("file:write", tee_file_write) }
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
      local task = tap.output ~= no_output and current.find()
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
  ---@type synapsys.Patch
  local patch = {
    site = site,
    original = original,
    replacement = original,
    output = current.output,
    holders = setmetatable({}, { __mode = "k" }),
  }
  patch.replacement = site[3](original, patch)
  patches[patch] = true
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
      -- If another library has wrapped ours since, ours stays in its chain and only passes on.
      local owner, key = patch.site[1], patch.site[2]
      if rawget(owner, key) == patch.replacement then
        rawset(owner, key, patch.original)
      end
      patch.output = no_output
      if patch.native then
        patch.native:close()
      end
      patches[patch] = nil
    end
  end
end

return capture
