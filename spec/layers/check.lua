-- Holds source files against the rules of order.lua.
local ISO_HEADERS = [[ assert.h ctype.h errno.h float.h inttypes.h limits.h locale.h math.h
  stdalign.h stdarg.h stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h time.h ]]
local SYSTEM_MACROS = { "__linux__", "__APPLE__", "__FreeBSD__", "_WIN32", "SYNAPSYS_PORTABLE" }

local function part_of(unit)
  return unit:match("^[^/]*")
end

local function check_order(files, layers, report)
  local depth = {}
  for index, parts in ipairs(layers) do
    for _, part in ipairs(parts) do
      depth[part] = index
    end
  end
  local function depth_of(unit)
    return unit and (depth[unit] or depth_of(unit:match("^(.*)/")))
  end
  for _, file in ipairs(files) do
    local own = depth_of(file.unit)
    if not own then
      report("%s is in no layer", file.path)
    end
    for _, used in ipairs(file.uses) do
      local other = depth_of(used)
      if not other then
        report("%s uses %s, which is in no layer", file.path, used)
      elseif own and other < own then
        report("%s uses %s, which is above it", file.path, used)
      end
    end
  end
end

local function check_circles(files, report)
  local uses, trail, place, cleared = {}, {}, {}, {}
  for _, file in ipairs(files) do
    uses[file.unit] = uses[file.unit] or {}
    for _, used in ipairs(file.uses) do
      if used ~= file.unit then
        table.insert(uses[file.unit], used)
      end
    end
  end
  local function follow(unit)
    if place[unit] then
      report("a circle: %s > %s", table.concat(trail, " > ", place[unit]), unit)
    elseif not cleared[unit] then
      trail[#trail + 1] = unit
      place[unit] = #trail
      for _, used in ipairs(uses[unit] or {}) do
        follow(used)
      end
      trail[#trail], place[unit], cleared[unit] = nil, nil, true
    end
  end
  for _, file in ipairs(files) do
    follow(file.unit)
  end
end

local function check_purity(file, system, report)
  for _, used in ipairs(file.uses) do
    if part_of(used) == system then
      report("%s must be pure, but uses %s", file.path, used)
    end
  end
  for _, header in ipairs(file.headers) do
    if not ISO_HEADERS:find("%s" .. header:gsub("%p", "%%%0") .. "%s") then
      report("%s must be pure, but uses <%s>", file.path, header)
    end
  end
end

local function check_system_calls(files, rules, report)
  local pure = {}
  for _, part in ipairs(rules.pure) do
    pure[part] = true
  end
  for _, file in ipairs(files) do
    if pure[part_of(file.unit)] then
      check_purity(file, rules.system, report)
    end
    for _, macro in ipairs(part_of(file.unit) ~= rules.system and SYSTEM_MACROS or {}) do
      if file.text:find(macro, 1, true) then
        report("%s tests %s, which only %s/ may", file.path, macro, rules.system)
      end
    end
  end
end

-- Returns a sentence for each breach.
return function(files, rules)
  local breaches, seen = {}, {}
  local function report(format, ...)
    local breach = format:format(...)
    breaches[#breaches + 1] = not seen[breach] and breach or nil
    seen[breach] = true
  end
  table.sort(files, function(one, other)
    return one.path < other.path
  end)
  check_order(files, rules.layers, report)
  check_circles(files, report)
  if rules.system then
    check_system_calls(files, rules, report)
  end
  return breaches
end
