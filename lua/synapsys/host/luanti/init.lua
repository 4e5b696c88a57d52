--- The one trusted load of the SDK into Luanti's sandbox.
---
--- Any mod can get hold of any function that is on the stack when its own code runs, call it, and
--- change its environment. Hooks, finalizers and the methods of strings and files let it run almost
--- anywhere. So all that needs the insecure environment is done here, at once, with those held off,
--- and what comes out holds nothing worth taking. This file runs in the sandbox, so it must use no
--- global.

---@class synapsys.LuantiOptions: synapsys.Options
---@field core_token_file? string a file that mods cannot read; or SYNAPSYS_CORE_TOKEN_FILE
---@field request_origins? string[] where ctx:request may go, such as "https://example.com"
---@field commands? table<string, table> the programs that may run: words, and fixed options
---@field returns? table the options of a Cheetah client, with `token_file` in place of `token`

---@class synapsys.Luanti
---@field worker synapsys.Worker
---@field attach fun(worker: synapsys.Worker, options?: table): true?, string?
---@field command fun(argv: string[], options?: synapsys.ExecOptions): synapsys.Body
---@field current fun(): synapsys.Context?
---@field is_cancelled fun(err: any): boolean
---@field json synapsys.json
---@field returns? synapsys.cheetah.Client

local GATE = "synapsys.host.luanti.gate"

-- Every mod has these already.
local HARMLESS = "_VERSION assert error getmetatable ipairs next pairs pcall rawequal rawget "
  .. "rawset select setmetatable tonumber tostring type unpack xpcall"

---@param ie table
---@return table
local function new_environment(ie)
  local env = {
    _G = ie.getfenv(0),
    debug = { traceback = ie.debug.traceback },
    -- Newer versions send `io.write` to the null device, which then stands for stdout.
    io = { stdout = ie.io.output(), type = ie.io.type },
    jit = {},
    os = { getenv = ie.os.getenv },
    package = { loaded = {} },
  }
  for name in HARMLESS:gmatch("%S+") do
    env[name] = ie[name]
  end
  for _, library in ie.ipairs({ "coroutine", "math", "string", "table" }) do
    env[library] = {}
    for name, value in ie.pairs(ie[library]) do
      env[library][name] = value
      -- LuaJIT writes a few of these in Lua. They use no global, but Luanti 5.6 leaves them with
      -- the insecure environment, for any mod to ask for.
      if ie.type(value) == "function" and ie.getfenv(value) == ie then
        ie.setfenv(value, {})
      end
    end
  end
  return env
end

--- Opens a file for reading, without the methods that all files share with other mods.
---@param io table the insecure one
---@param path string
---@return table? file
---@return string? problem
local function open_privately(io, path)
  local file, problem = io.open(path, "rb")
  if not file then
    return nil, problem
  end
  return {
    read = function(_, count)
      local previous = io.input()
      io.input(file)
      local text, failure = io.read(count)
      io.input(previous)
      return text, failure
    end,
    close = function()
      return io.close(file)
    end,
  }
end

---@param ie table
---@param options synapsys.LuantiOptions
---@return fun(): synapsys.Luanti finish the rest, which calls on the sandbox
local function load_sdk(ie, options)
  local env, modules, package = new_environment(ie), {}, ie.package
  function env.require(name)
    if not modules[name] then
      local path = ie.assert(package.searchpath(name, package.path))
      local chunk = ie.setfenv(ie.assert(ie.loadfile(path)), env)
      if name == GATE then
        ie.jit.off(chunk, true)
      end
      modules[name] = chunk(name)
    end
    return modules[name]
  end
  function env.io.open(path)
    return open_privately(ie.io, path)
  end

  local library = ie.assert(package.searchpath("synapsys.native", package.cpath))
  local native = ie.assert(package.loadlib(library, "luaopen_synapsys_native"))()
  local gate = env.require(GATE)(native, ie)
  modules["synapsys.native"], env.io.output = gate.native, gate.default_output
  local finish = env.require("synapsys.host.luanti.setup")(options, gate)
  gate.loaded = true

  -- Even if a module has kept one of the two functions above, it is now of no use.
  env.require, env.io.open, ie, package = nil, nil, nil, nil ---@diagnostic disable-line
  return finish
end

--- Returns the worker and the SDK's functions. It starts the collector, which the mod has stopped.
---@param ie table from `core.request_insecure_environment()`
---@param options synapsys.LuantiOptions
---@return synapsys.Luanti
return function(ie, options)
  local debug, jit = ie.debug, ie.jit
  if not jit then
    ie.error("[Synapsys] this Luanti was built without LuaJIT, which the SDK needs", 0)
  end
  debug.sethook()
  ie.collectgarbage("stop")
  local compiling = jit.status()
  jit.off() -- leaving a trace can run finalizers, even with the collector stopped
  local shared_methods = debug.getmetatable("")
  debug.setmetatable("", { __index = ie.string })
  local loaded, finish = ie.pcall(load_sdk, ie, options)
  debug.setmetatable("", shared_methods)
  if compiling then
    jit.on()
  end
  ie.collectgarbage("restart")
  if not loaded then
    ie.error(finish, 0)
  end
  return finish()
end
