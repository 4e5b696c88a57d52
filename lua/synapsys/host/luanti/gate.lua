--- The native module as the SDK sees it in Luanti. The tokens stay in here, and connections go only
--- where the trusted load allowed, so a mod that takes over the rest of the SDK gains neither.
--- Once loaded, this file must use no global and no string method, and must distrust its arguments.
local ipairs, next, pcall, rawget, type = ipairs, next, pcall, rawget, type
local lower, sub = string.lower, string.sub

---@class synapsys.Gate
---@field native table
---@field default_output fun(): file* the sandbox's io.output fails without an argument
---@field loaded? boolean the trusted load is over
---@field core? synapsys.host.Destination
---@field cheetah? synapsys.host.Destination
---@field origins string[] in lower case
---@field commands table<string, synapsys.ChildPlan> by name

-- A native function is absent in Luanti until it is listed here, so list only what any mod may do.
local HARMLESS = [[
  caller can_yield conceal delay engine hide hostname is_c_function is_quiet is_ready is_utf8
  is_within join_url json_decoder json_encode json_null next now parse_url random_id run
  sleep stderr_is_broken tee traceback wall_ms watch write_stderr yieldable
]]

local REQUEST_FIELDS = {
  url = "string",
  method = "string",
  body = "string",
  max_bytes = "number",
  connect_timeout = "number",
  request_timeout = "number",
  replayable = "boolean",
  unpacks = "boolean",
}

local COMMAND_FIELDS = {
  stdout = "string",
  stderr = "string",
  grace = "number",
  max_bytes = "number",
  stoppable = "boolean",
}

-- A caller that gives one of these, or a file for a stream, is refused rather than ignored.
local FIXED_AT_LOAD = { "cwd", "env", "input", "stdout", "stderr" }

local NOT_NAMED = "in Luanti give only a name from the option commands, with no arguments, stdin, "
  .. "env, cwd or file"

local CONNECT_FIELDS =
  { health_url = "string", beat_url = "string", probe = "string", stderr = "boolean" }

--- A copy has no metamethods, and cannot change between the check and the use.
---@param source table
---@param fields table<string, string>
---@return table
local function copy(source, fields)
  local result = {}
  for name, kind in next, fields do
    local value = rawget(source, name)
    result[name] = type(value) == kind and value or nil
  end
  return result
end

---@param url string
---@param base string
---@return boolean
local function is_under(url, base)
  local following = sub(url, #base + 1, #base + 1)
  return sub(url, 1, #base) == base and (following == "" or following == "/" or following == "?")
end

--- Returns a function that wraps another so that no hook or finalizer can see it on the stack.
---@param ie table
---@return fun(fn: function): function
local function new_sealer(ie)
  local collect, gethook, sethook = ie.collectgarbage, ie.debug.gethook, ie.debug.sethook
  return function(fn)
    return function(first, second, third)
      local hook, mask, count = gethook()
      local collecting = collect("isrunning")
      sethook()
      collect("stop")
      local ok, result, problem = pcall(fn, first, second, third)
      if collecting then
        collect("restart")
      end
      if type(hook) == "function" then
        sethook(hook, mask, count)
      end
      if ok then
        return result, problem
      end
      return nil, result
    end
  end
end

---@param gate synapsys.Gate
---@param spec table
---@return table? allowed
---@return string? problem
local function vet_request(gate, spec)
  if rawget(spec, "ca_file") then
    return nil, "[Synapsys] in Luanti ctx:request trusts only the system's certificates"
  elseif rawget(spec, "to_file") or rawget(spec, "body_file") then
    return nil, "[Synapsys] in Luanti ctx:request has no to_file or body_file"
  end
  local request, lines = copy(spec, REQUEST_FIELDS), rawget(spec, "header_lines")
  request.header_lines = {}
  for index, line in next, lines do
    request.header_lines[index] = type(line) == "string" and line or nil
  end
  for _, origin in ipairs(gate.origins) do
    if is_under(lower(request.url), origin) then
      return request
    end
  end
  return nil, "[Synapsys] in Luanti ctx:request may go only to the option request_origins"
end

--- The caller names a command, and may say where output goes that the load left open. No more.
---@param gate synapsys.Gate
---@param asked table
---@return synapsys.ChildPlan? allowed
local function vet_command(gate, asked)
  local words, plan = rawget(asked, "words"), copy(asked, COMMAND_FIELDS)
  local named = rawget(words, 2) == nil and gate.commands[rawget(words, 1)]
  for _, field in ipairs(FIXED_AT_LOAD) do
    named = rawget(asked, field) == plan[field] and named
  end
  for field, value in next, named or {} do
    plan[field] = value
  end
  return named and plan or nil
end

---@param native table
---@param ie table
---@return synapsys.Gate
return function(native, ie)
  local gate, sealed = { native = {}, origins = {}, commands = {} }, new_sealer(ie)
  for name in HARMLESS:gmatch("%S+") do
    gate.native[name] = native[name]
  end

  gate.native.request = sealed(function(engine, id, spec)
    local request, problem = vet_request(gate, spec)
    if not request then
      return nil, problem
    end
    return native.request(engine, id, request)
  end)

  gate.native.spawn = sealed(function(asked, run)
    local plan = run and vet_command(gate, asked)
    if not plan then
      return nil, NOT_NAMED
    end
    return native.spawn(plan, run)
  end)

  gate.native.outbox = sealed(function()
    local cheetah = gate.cheetah
    return native.outbox(cheetah.url, cheetah.http, cheetah.queue_bytes)
  end)

  local output = ie.io.output
  gate.default_output = sealed(function()
    return output()
  end)

  -- After the load it would tell mods what files exist.
  gate.native.why_unreadable = sealed(function(path)
    if gate.loaded then
      return "in Luanti only the trusted load can name a file"
    end
    return native.why_unreadable(path)
  end)

  gate.native.connect = sealed(function(engine, _, how)
    local core, plan = gate.core, copy(how, CONNECT_FIELDS)
    if not (core and is_under(plan.health_url, core.url) and is_under(plan.beat_url, core.url)) then
      return nil, "in Luanti only the worker of the trusted load can connect"
    end
    local connected, problem = native.connect(engine, core.http, plan)
    gate.core = not connected and core or nil
    return connected, problem
  end)
  return gate
end
