--- Makes the worker during the trusted load, and hands its tokens to the gate.
local adapter = require("synapsys.host.luanti.adapter")
local cheetah = require("synapsys.cheetah")
local command_options = require("synapsys.child.options")
local errors = require("synapsys.base.errors")
local host = require("synapsys.host")
local json = require("synapsys.json")
local schema = require("synapsys.options.schema")
local secrets = require("synapsys.base.secrets")
local synapsys = require("synapsys")
local types = require("synapsys.options.types")

-- What the SDK holds in place of a token.
local STAND_IN = "token-kept-by-the-gate"
local LONGEST_TOKEN_FILE = 16384

--- Returns a copy of the options without the named ones, and those apart.
---@param options any
---@param what string
---@param ... string
---@return table others
---@return table named
local function split(options, what, ...)
  local others, named = {}, {}
  for name, value in pairs(schema.check(types.table, options, what)) do
    others[name] = value
  end
  for _, name in ipairs({ ... }) do
    named[name], others[name] = others[name], nil
  end
  return others, named
end

---@param path any
---@param option string
---@param paths string[] gets the path
---@return string
local function read_token(path, option, paths)
  path = schema.check(types.file, type(path) == "string" and types.trim(path), option)
  paths[#paths + 1] = path
  local file = assert(io.open(path, "rb"))
  local token = types.trim(file:read(LONGEST_TOKEN_FILE) or "")
  file:close()
  if token == "" then
    errors.misuse("%s names an empty file", option)
  end
  return schema.check(types.token, token, "the content of " .. option)
end

---@param given any
---@return string[]
local function read_origins(given)
  local origins = {}
  for index, origin in ipairs(schema.check(types.table, given or {}, "request_origins")) do
    local text = type(origin) == "string" and types.trim(origin)
    origins[index] = schema.check(types.base_url, text, "each of request_origins"):lower()
  end
  return origins
end

---@param given any
---@return table<string, synapsys.ChildPlan>
local function read_commands(given)
  local commands = {}
  for name, command in pairs(schema.check(types.table, given or {}, "commands")) do
    local what = "the command " .. schema.check(types.name, name, "each key of commands")
    local argv, fixed = split(command, what, "cwd", "env", "stdin", "stdout", "stderr")
    local words, values = command_options.read(argv, fixed, what)
    commands[name] = { words = words, cwd = values.cwd, env = values.env, input = values.stdin }
    for _, stream in ipairs({ "stdout", "stderr" }) do
      if fixed[stream] and not (type(values[stream]) == "table" and values[stream].file) then
        errors.misuse("%s can only name a file for %s; choose the rest in the call", what, stream)
      end
      commands[name][stream] = fixed[stream] and values[stream]
    end
  end
  return commands
end

---@param given table
---@param gate synapsys.Gate
---@param paths string[]
---@param logger synapsys.Sink
---@return synapsys.cheetah.Client client
---@return string? token
local function new_client(given, gate, paths, logger)
  local options, own = split(given, "returns", "token", "token_file", "logger")
  if own.token or own.logger then
    errors.misuse("in Luanti returns takes token_file in place of token, and no logger")
  end
  local token = own.token_file and read_token(own.token_file, "returns.token_file", paths)
  secrets.hide(gate, token)
  options.token, options.logger = token and STAND_IN, logger
  return cheetah.client(options), token
end

---@param given synapsys.LuantiOptions
---@param gate synapsys.Gate
---@param paths string[]
---@param logger synapsys.Sink
---@return synapsys.Worker worker
---@return synapsys.cheetah.Client? returns
local function new_worker(given, gate, paths, logger)
  local options, own =
    split(given, "the options", "core_token_file", "request_origins", "commands", "returns")
  if options.core_token or types.trim(os.getenv("SYNAPSYS_CORE_TOKEN") or "") ~= "" then
    errors.misuse(
      "every mod can read the variables, the settings and the source of other mods; remove "
        .. "core_token and SYNAPSYS_CORE_TOKEN, and put the token in the file core_token_file"
    )
  end
  options.core_token = STAND_IN
  local returns_token
  if own.returns then
    options.returns, returns_token = new_client(own.returns, gate, paths, logger)
  end
  local worker = synapsys.new(options)
  gate.core, gate.cheetah = host.destinations(worker)
  if gate.cheetah then
    gate.cheetah.http.token = returns_token
  end
  if gate.core then
    local path = own.core_token_file
      or os.getenv("SYNAPSYS_CORE_TOKEN_FILE")
      or errors.misuse("pass the option core_token_file, or set SYNAPSYS_CORE_TOKEN_FILE")
    gate.core.http.token = read_token(path, "core_token_file", paths)
    secrets.hide(gate, gate.core.http.token)
    gate.origins = read_origins(own.request_origins)
    gate.commands = read_commands(own.commands)
  end
  return worker, options.returns
end

---@param options synapsys.LuantiOptions
---@param gate synapsys.Gate
---@return fun(): synapsys.Luanti finish to be called after the trusted load
return function(options, gate)
  local paths, held_lines = {}, {}
  -- The game's log may have been wrapped by another mod, so it cannot be called yet.
  local function log(level, line)
    held_lines[#held_lines + 1] = { level, line }
  end
  local worker, returns = new_worker(options, gate, paths, function(level, line)
    log(level, line)
  end)

  return function()
    adapter.enter_sandbox()
    log = adapter.sink
    for _, held in ipairs(held_lines) do
      log(held[1], held[2])
    end
    adapter.refuse_exposed(paths)
    return {
      worker = worker,
      returns = returns,
      attach = adapter.attach,
      command = synapsys.command,
      current = synapsys.current,
      is_cancelled = synapsys.is_cancelled,
      json = json,
    }
  end
end
