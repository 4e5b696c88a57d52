-- Reads what each source file uses. A unit is a Lua module, or a C file together with its header.
local lfs = require("lfs")

local sources = {}

local function each_file(folder, visit, prefix)
  for name in lfs.dir(folder) do
    local path, relative = folder .. "/" .. name, (prefix or "") .. name
    if lfs.attributes(path, "mode") == "file" then
      local file = assert(io.open(path, "rb"))
      visit(relative, file:read("*a"))
      file:close()
    elseif name:sub(1, 1) ~= "." then
      each_file(path, visit, relative .. "/")
    end
  end
end

-- Each file is { path, unit, uses = { unit... }, headers = { name... }, text }.
function sources.c(root)
  local files = {}
  each_file(root, function(path, text)
    local unit = path:match("^(.*)%.[ch]$")
    if not unit then
      return
    end
    local file = { path = path, unit = unit, uses = {}, headers = {}, text = text }
    for quote, name in ("\n" .. text):gmatch('\n%s*#%s*include%s*(["<])([^">]+)') do
      if quote == "<" then
        table.insert(file.headers, name)
      else
        local beside = not name:find("/") and path:match(".*/") or ""
        table.insert(file.uses, beside .. name:gsub("%.%a+$", ""))
      end
    end
    files[#files + 1] = file
  end)
  return files
end

local function end_of_quoted(text, start)
  local quote, position = text:sub(start, start), start
  repeat
    position = assert(text:find("[\\" .. quote .. "]", position + 1))
    local escape = text:sub(position, position) == "\\"
    position = position + (escape and 1 or 0)
  until not escape
  return position
end

-- The literal arguments of `require`, apart from what comments and messages only mention.
local function required(text)
  local names, position = {}, 1
  while true do
    local start = text:find("[-\"'[r]", position)
    if not start then
      return names
    end
    local level = text:match("^%-%-%[(=*)%[", start) or text:match("^%[(=*)%[", start)
    if level then
      position = select(2, text:find("]" .. level .. "]", start, true))
    elseif text:find("^%-%-", start) then
      position = text:find("\n", start) or #text
    elseif text:find("^[\"']", start) then
      position = end_of_quoted(text, start)
    else
      names[#names + 1] = text:match("^%f[%w_]require[%s(,]*[\"']([%w_.]+)", start)
      position = start
    end
    position = position + 1
  end
end

-- A name that is finished at run time, such as "synapsys.host." .. name, gives the unit "host/".
function sources.lua(root)
  local files = {}
  each_file(root, function(path, text)
    local unit = path:match("^(.*)%.lua$")
    if not unit then
      return
    end
    local file = { path = path, unit = unit:gsub("/init$", ""), uses = {}, text = text }
    for _, name in ipairs(required(text)) do
      local inner = name == "synapsys" and "init" or name:match("^synapsys%.(.+)")
      if inner and inner ~= "native" then
        table.insert(file.uses, (inner:gsub("%.", "/")))
      end
    end
    files[#files + 1] = file
  end)
  return files
end

return sources
