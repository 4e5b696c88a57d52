--- The `synapsys` command.
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local cli = {}

local PORT, DEFAULT_PORT = types.integer(0, 65535), "7878"

--- Adds an option whose value is checked as the SDK checks its own.
---@param command table of argparse
---@param name string
---@param kind synapsys.Type
---@param description string
---@param default? string
local function add_option(command, name, kind, description, default)
  command:option(name, description, default):convert(function(text)
    return schema.try(kind, schema.trim(text), name)
  end)
end

--- The commands that operate a running `synapsys dev`.
---@param parser table
local function add_operator_commands(parser)
  local ps = parser:command("ps", "List the processes of a running `synapsys dev`.")
  local start = parser:command("start", "Start a process, and print the new run's id.")
  local stop = parser:command("stop", "Stop a process, and wait until it has ended.")
  local logs = parser:command("logs", "Print the output of a process's latest run.")
  for _, command in ipairs({ start, stop, logs }) do
    command:argument("name", "The process's name.")
    command:option("--worker", "Its worker's name, if several have such a process.")
  end
  start:flag("-f --follow", "Print its output instead, and exit with its outcome.")
  logs:flag("-f --follow", "Keep printing until the run has ended.")
  add_option(logs, "--run", types.text, "The id of an earlier run.")
  for _, command in ipairs({ ps, start, stop, logs }) do
    add_option(command, "--port", PORT, "The port of `synapsys dev`.", DEFAULT_PORT)
    add_option(
      command,
      "--wait",
      types.duration,
      "How long to wait for the worker to come up.",
      "0s"
    )
  end
end

---@param argparse function
local function new_parser(argparse)
  local parser = argparse("synapsys", "Tools for Synapsys workers written in Lua.")
  parser:command_target("command"):help_max_width(80)
  local dev = parser:command("dev", "Run a local Core, its console and a worker script.")
  dev:argument("script", "A Lua script that runs a worker."):args("?")
  add_option(dev, "--port", PORT, "The loopback port; 0 takes a free one.", DEFAULT_PORT)
  add_option(dev, "--token", types.token, "The token that workers send, instead of a random one.")
  add_operator_commands(parser)
  parser:command("doctor", "Show the SYNAPSYS_* settings, and check the way to Core.")
  return parser
end

--- Runs a command line, and returns the exit status.
---@param words table as the interpreter's `arg`
---@return integer
function cli.main(words)
  local installed, argparse = pcall(require, "argparse")
  if not installed then
    io.stderr:write("synapsys: install argparse, as that rock or Debian's lua-argparse\n")
    return 1
  end
  local arguments, first = new_parser(argparse):parse(words), 0
  while words[first - 1] do
    first = first - 1
  end
  arguments.interpreter = words[first]
  io.stdout:setvbuf("line")
  local status, problem = require("synapsys.server.cli." .. arguments.command)(arguments)
  if problem then
    io.stderr:write(("synapsys %s: %s\n"):format(arguments.command, problem))
  end
  return status
end

return cli
