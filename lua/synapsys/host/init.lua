--- The interface between a worker and the program that hosts it. Every adapter is written on it.
local Link = require("synapsys.host.link")
local Service = require("synapsys.runtime.service")
local Strands = require("synapsys.host.strands")
local connection = require("synapsys.options.connection")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

--- One of the host's functions, and what turns a call from inside a run into a line of its log.
---@class synapsys.host.Tap
---@field [1] table
---@field [2] string
---@field [3] fun(...: any): string?, boolean? the text, and whether it is an error
---@field always? boolean even when `capture_console` is off

--- A host with threads gives the first four. One without calls `link:step()` instead.
---@class synapsys.host.Hooks
---@field spawn? fun(main: fun(refusal: string?), within_run: boolean): any, string?
---@field wait? fun(signal: any, seconds: number) may end early; with 0 it lets the loop turn
---@field wake? fun(signal: any)
---@field watch? fun(descriptor: integer) waits until it is readable, or less
---@field signal? fun(): any makes something to wait on; by default an empty table
---@field pause? fun(seconds: number, can_yield: boolean): any a shutdown's wait; false if it cannot
---@field forward? fun(...: any): boolean, ... answers a yield that is meant for the host
---@field storage? fun(): table? the running thread's own, if waits do not show as yields
---@field log? synapsys.Sink where the SDK's lines go
---@field taps? synapsys.host.Tap[]
---@field io? table the `io` that bodies see, if it is not the SDK's
---@field started? fun(link: synapsys.host.Link) `attach` has started the worker
---@field last_beat? fun() Core has heard all it will, though bodies remain
---@field closing? fun() the worker's descriptor is about to be closed
---@field status? fun(own: synapsys.Status): synapsys.Status while it has not started here

local host = {}

---@type synapsys.Field[]
local FIELDS = { { "taps", types.table }, { "io", types.table } }
local CALLBACKS = "spawn wait wake watch signal pause forward storage log started last_beat "
  .. "closing status"
for name in CALLBACKS:gmatch("%S+") do
  FIELDS[#FIELDS + 1] = { name, types.callback }
end

local OPTION_TYPES = { text = types.name, duration = types.timeout }

local function new_table()
  return {}
end

---@param given any
---@return synapsys.host.Hooks
local function read_hooks(given)
  local hooks = schema.read(FIELDS, given, "a host")
  for _, name in ipairs({ "spawn", "wait", "wake", "watch" }) do
    if not hooks[name] and (hooks.spawn or hooks.wait or hooks.wake or hooks.watch) then
      errors.misuse("a host with threads needs spawn, wait, wake and watch; %s is missing", name)
    end
  end
  for _, tap in ipairs(hooks.taps or {}) do
    if type(tap) ~= "table" or type(tap[1]) ~= "table" or type(tap[3]) ~= "function" then
      errors.misuse("each of a host's taps must be { table, key, function }")
    end
  end
  hooks.signal = hooks.signal or new_table
  hooks.pause = hooks.pause
    or function(seconds)
      hooks.wait(hooks.signal(), seconds)
      return true
    end
  return hooks
end

---@param worker synapsys.Worker
---@param elsewhere fun(own: synapsys.Status): synapsys.Status
local function borrow_status(worker, elsewhere)
  local own_status = worker.status
  rawset(worker, "status", function(self)
    local status, problem = own_status(self)
    if status and status.connection == "not_started" then
      return elsewhere(status)
    end
    return status, problem
  end)
end

---@param worker synapsys.Worker
---@param hooks synapsys.host.Hooks checked
---@return synapsys.host.Link?
local function take(worker, hooks)
  local service = Service.of(worker, "attach")
  if not service:claim("attach") then
    return nil
  elseif hooks.status then
    borrow_status(worker, hooks.status)
  end
  return Link.new(worker, service, hooks)
end

--- Takes the worker for this host without starting it. Nil if the worker is disabled.
---@param worker synapsys.Worker
---@param hooks synapsys.host.Hooks
---@return synapsys.host.Link?
function host.link(worker, hooks)
  return take(worker, read_hooks(hooks))
end

--- Starts the worker in this host. A disabled worker is left alone, and no hook is called.
---@param worker synapsys.Worker
---@param hooks synapsys.host.Hooks
---@return true? ok
---@return string? problem
function host.attach(worker, hooks)
  hooks = read_hooks(hooks)
  local link = take(worker, hooks)
  if not link then
    return true
  end
  local started, problem = link:start()
  if not started then
    link:detach()
    return nil, problem
  elseif hooks.started then
    hooks.started(link)
  end
  if hooks.spawn then
    hooks.spawn(function()
      link:serve()
    end, false)
  end
  return true
end

--- Calls a function on the host's own thread, for a wait that does not work in a coroutine.
host.call = Strands.call

--- Checks an adapter's options, and gives durations in seconds.
---@param given any
---@param kinds table<string, "text"|"duration"|string[]> by name; a list has the allowed words
---@return table<string, any>
function host.options(given, kinds)
  local fields = {}
  for name, kind in pairs(kinds) do
    fields[#fields + 1] = { name, type(kind) == "table" and types.word(kind) or OPTION_TYPES[kind] }
  end
  return schema.read(fields, given, "attach")
end

--- Where a worker connects, and how.
---@class synapsys.host.Destination
---@field url string
---@field http table for the native module, with no token
---@field queue_bytes? integer

--- For a sandbox that keeps the tokens from the SDK, and makes its connections for it.
---@param worker synapsys.Worker
---@return synapsys.host.Destination? core nil if the worker is disabled
---@return synapsys.host.Destination? returns that of its Cheetah client, if it has one
function host.destinations(worker)
  local values, returns = Service.of(worker, "destinations").all_settings(), nil
  if values.returns then
    local url, http, queue_bytes = values.returns._delivery.destination()
    http.token = nil
    returns = { url = url, http = http, queue_bytes = queue_bytes }
  end
  local core = values.enabled and { url = values.core_url, http = connection.http_options(values) }
  return core or nil, returns
end

--- Makes or checks a folder for this user alone inside `parent`, and returns its path.
---@type fun(parent: string): string?, string?
host.private_folder = native.private_folder

--- Takes one of a file's numbered locks without waiting: false if another has it. It lasts until
--- its `release` method is called, or the program ends.
---@type fun(path: string, number: integer): any, string?
host.try_lock = native.try_lock

return host
