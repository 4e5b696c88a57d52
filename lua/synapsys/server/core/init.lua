--- A Synapsys Core for development and specs: in memory, on loopback, stepped by its caller.
local Ledger = require("synapsys.server.ledger")
local api = require("synapsys.server.core.api")
local console_routes = require("synapsys.server.console.routes")
local guard = require("synapsys.server.guard")
local http = require("synapsys.server.http")
local native = require("synapsys.native")
local returns = require("synapsys.server.core.returns")
local router = require("synapsys.server.router")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local core = {}

local MIB = 1024 * 1024
local LARGEST_HEARTBEAT, LARGEST_OTHER_BODY = 16 * MIB, 4 * MIB

---@class synapsys.server.CoreOptions
---@field port? integer 0, the default, takes a free one
---@field token? string what workers must send (a random one)
---@field log_bytes? integer the budget for all runs' lines (256 MiB)
---@field runs_kept? integer for each process (100)
---@field node? synapsys.cheetah.Node serve it at /cheetah/returns, for the console to show

---@class synapsys.server.Core
---@field url string
---@field token string
---@field port integer
---@field ledger synapsys.server.Ledger
---@field private server synapsys.server.Http
local Core = {}
Core.__index = Core

---@type synapsys.Field[]
local OPTIONS = {
  { "port", http.port },
  { "token", types.token, secret = true },
  { "log_bytes", types.integer(1, 2 ^ 53 - 1), default = 256 * MIB },
  { "runs_kept", types.integer(2, 2 ^ 31 - 1), default = 100 },
  { "node", types.table },
}

---@param path string
---@return integer
local function max_body(path)
  return path == api.HEARTBEAT_PATH and LARGEST_HEARTBEAT or LARGEST_OTHER_BODY
end

--- Starts listening. Nothing is served except inside `step`.
---@param options? synapsys.server.CoreOptions
---@return synapsys.server.Core?
---@return string? problem
function core.new(options)
  options = schema.read(OPTIONS, options, "the local Core")
  local token = options.token or native.random_id()
  local ledger = Ledger.new({ log_bytes = options.log_bytes, runs_kept = options.runs_kept })
  local with_token = api.worker_routes(ledger, token)
  with_token[#with_token + 1] = options.node and returns.route(options.node, ledger, token)
  local operators = router.new(api.operator_routes(ledger), router.new(console_routes(ledger)))
  local handler = router.new(with_token, guard(operators))
  local server, problem = http.listen({ port = options.port, max_body = max_body }, handler)
  if not server then
    return nil, problem
  end
  local url = ("http://127.0.0.1:%d"):format(server.port)
  local fields = { url = url, token = token, port = server.port, ledger = ledger, server = server }
  return (setmetatable(fields, Core))
end

--- Asks a process to start.
---@param name string
---@param worker_name? string needed only if several workers have a process of that name
---@return string? run_id
---@return string? problem
function Core:start(name, worker_name)
  local process, problem = self.ledger:find(name, worker_name)
  return process and self.ledger:start(process), problem
end

--- Asks a process to stop.
---@param name string
---@param worker_name? string
---@return true?
---@return string? problem
function Core:stop(name, worker_name)
  local process, problem = self.ledger:find(name, worker_name)
  if not process then
    return nil, problem
  end
  self.ledger:stop(process)
  return true
end

--- A process as `GET /api/processes` lists it, but with `runId` as a string of digits.
---@param name string
---@param worker_name? string
---@return table?
---@return string? problem
function Core:process(name, worker_name)
  local process, problem = self.ledger:find(name, worker_name)
  if not process then
    return nil, problem
  end
  local entry = api.describe(process)
  entry.runId = entry.runId and tostring(entry.runId)
  return entry
end

--- The lines that are kept of a run, in order.
---@param run_id string
---@return table[]?
---@return string? problem
function Core:logs(run_id)
  local run = self.ledger.runs[run_id]
  if not run then
    return nil, "no run has the id " .. tostring(run_id)
  end
  return run.log:read(1, #run.log.order)
end

--- Serves what is ready, after waiting at most `timeout` seconds for something to be.
---@param timeout? number
function Core:step(timeout)
  self.server:step(timeout)
end

---@return integer?
function Core:pollfd()
  return self.server:pollfd()
end

---@return number?
function Core:timeout()
  return self.server:timeout()
end

--- Drops every connection and frees the port. Safe to repeat.
function Core:close()
  self.server:close()
end

Core.__close = Core.close

return core
