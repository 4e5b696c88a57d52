--- The `synapsys` command.
local duration = require("synapsys.options.duration")

local cli = {}

local DEFAULT_PORT = "7878"

---@param text string
---@return number?
---@return string? problem
local function port_number(text)
  local port = tonumber(text:match("^%s*(%d+)%s*$") or "")
  if port and port <= 65535 then
    return port
  end
  return nil, "--port takes a number from 0 to 65535"
end

---@param text string
---@return string?
---@return string? problem
local function token_text(text)
  local token = text:match("^%s*([!-~]+)%s*$")
  return token, not token and "--token takes printable ASCII without spaces" or nil
end

---@param text string
---@return number?
---@return string? problem
local function wait_seconds(text)
  local seconds = duration.seconds(tonumber(text) or text)
  return seconds, not seconds and "--wait takes a duration, such as 30s" or nil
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
  logs:option("--run", "The id of an earlier run.")
  for _, command in ipairs({ ps, start, stop, logs }) do
    command:option("--port", "The port of `synapsys dev`.", DEFAULT_PORT):convert(port_number)
    command
      :option("--wait", "How long to wait for `synapsys dev` and the worker to come up.", "0")
      :convert(wait_seconds)
  end
end

---@param argparse function
local function new_parser(argparse)
  local parser = argparse("synapsys", "Tools for Synapsys workers written in Lua.")
  parser:command_target("command"):help_max_width(80)
  local dev = parser:command("dev", "Run a local Core, its console and a worker script.")
  dev:argument("script", "A Lua script that runs a worker."):args("?")
  dev:option("--port", "The loopback port; 0 takes a free one.", DEFAULT_PORT):convert(port_number)
  dev:option("--token", "The token that workers send, instead of a random one."):convert(token_text)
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
