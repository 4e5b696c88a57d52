--- The interface between a worker and the program that hosts it. Every adapter is written on it.
local RoundRobin = require("synapsys.host.round_robin")
local Service = require("synapsys.runtime.service")
local Strands = require("synapsys.host.strands")
local capture = require("synapsys.runtime.capture")
local errors = require("synapsys.base.errors")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

--- One of the host's functions, and what turns a call from inside a run into a line of its log.
---@class synapsys.host.Tap
---@field [1] table
---@field [2] string
---@field [3] fun(...: any): string?, boolean? the text, and whether it is an error
---@field always? boolean even when `capture_console` is off

--- A host that has no threads gives only the first few, and calls `worker:step()`.
---@class synapsys.host.Hooks
---@field log? synapsys.Sink where the SDK's lines go
---@field taps? synapsys.host.Tap[]
---@field io? table the `io` that bodies see, if it is not the SDK's
---@field closing? fun() the worker's descriptor is about to be closed
---@field last_beat? fun() Core has heard all it will, though bodies may remain
---@field spawn? fun(main: fun(refusal: string?), within_run: boolean): any, string?
---@field signal? fun(): any makes something to wait on
---@field wait? fun(signal: any, seconds: number) may end early; with 0 it lets the loop turn
---@field wake? fun(signal: any)
---@field watch? fun(descriptor: integer) waits until it is readable
---@field pause? fun(seconds: number): any lets the host run, from anywhere; false if it cannot
---@field forward? fun(...: any): boolean, ... answers a yield that is meant for the host
---@field storage? fun(): table? the running thread's own, if waits do not show as yields

---@class synapsys.host.Link
---@field settings table<string, any> the worker's, without the secret ones
---@field private service synapsys.Service
---@field private hooks synapsys.host.Hooks
local Link = {}
Link.__index = Link

local host = {}

local EVENTS_PER_TURN = 64
local THREAD_HOOKS = { "signal", "wait", "wake", "watch", "pause" }

---@type synapsys.Field[]
local FIELDS = { { "taps", types.table }, { "io", types.table } }
local CALLBACKS = "log closing last_beat spawn signal wait wake watch pause forward storage"
for name in CALLBACKS:gmatch("%S+") do
  FIELDS[#FIELDS + 1] = { name, types.callback }
end

--- Takes the worker for this host without starting it. Nil if the worker is disabled.
---@param worker synapsys.Worker
---@param hooks synapsys.host.Hooks
---@return synapsys.host.Link?
function host.link(worker, hooks)
  local service = Service.of(worker, "attach")
  hooks = schema.read(FIELDS, hooks, "a host")
  for _, name in ipairs(THREAD_HOOKS) do
    if hooks.spawn and not hooks[name] then
      errors.misuse("a host that has the hook spawn must also have %s", name)
    end
  end
  if not service:claim("attach") then
    return nil
  end
  service.log:use_host(hooks.log)
  local link = setmetatable({ service = service, hooks = hooks, settings = service.settings }, Link)
  local sites = service:sites(hooks.io)
  for _, tap in ipairs(hooks.taps or {}) do
    local wanted = service.settings.capture_console or tap.always
    sites[#sites + 1] = wanted and capture.listening_site(tap[1], tap[2], tap[3]) or nil
  end
  capture.hold(link, sites)
  return link
end

--- Links and starts the worker, and gives its events a thread if the host has threads.
---@param worker synapsys.Worker
---@param hooks synapsys.host.Hooks
---@return true? ok
---@return synapsys.host.Link|string|nil link_or_problem no link if the worker is disabled
function host.attach(worker, hooks)
  local link = host.link(worker, hooks)
  if not link then
    return true
  end
  local started, problem = link:start()
  if not started then
    link:release()
    return nil, problem
  elseif hooks.spawn then
    hooks.spawn(function()
      link:serve()
    end, false)
  end
  return true, link
end

--- Starts the heartbeat.
---@param held? table<string, string|true> processes to report as `stopping`, with their run ids
---@return true? ok
---@return string? problem
function Link:start(held)
  local service, hooks = self.service, self.hooks
  local stepper = not hooks.spawn and RoundRobin.new()
  local started, problem = service:start({
    scheduler = stepper or Strands.new(hooks),
    held = held,
    io = hooks.io,
    on_last_beat = hooks.last_beat,
    on_closing = function()
      capture.release(self)
      if hooks.closing then
        hooks.closing()
      end
    end,
  })
  service.stepper = started and stepper or false
  return started, problem
end

--- Gives back a worker that has not started.
function Link:release()
  capture.release(self)
  self.service.claimed = self.service.supervisor ~= false
end

--- Handles the worker's events until it has shut down. Call it on a thread of the host.
function Link:serve()
  local supervisor, hooks =
    self.service.supervisor, --[[@as synapsys.Supervisor]]
    self.hooks
  local signal, handled = hooks.signal(), 0
  while not supervisor.closed do
    handled = handled + 1
    if handled % EVENTS_PER_TURN == 0 then
      hooks.wait(signal, 0)
    elseif not supervisor:dispatch() then
      hooks.watch(supervisor.engine:pollfd())
    end
  end
end

--- Whether the worker has been shut down.
---@return boolean
function Link:is_over()
  local supervisor = self.service.supervisor
  return self.service.retired or supervisor and supervisor.closed
end

--- Writes one of the SDK's own lines.
---@param level synapsys.Level
---@param message string
function Link:log(level, message)
  self.service.log:write(level, message)
end

--- Calls the function from `serve` or `step` after that long, or when the worker shuts down.
---@param seconds number
---@param fn fun()
function Link:after(seconds, fn)
  self.service.supervisor.pending:after(seconds, fn)
end

--- For a host that cannot watch a descriptor: `connect` gets the path of a Unix socket in the
--- folder, and that connection then gets a byte whenever there are events.
---@param folder string
---@param connect fun(path: string)
---@return true? ok
---@return string? problem
function Link:relay(folder, connect)
  return self.service.engine:relay(folder, connect)
end

--- Fails every run, for when the host will never resume their threads.
---@param reason string
function Link:abandon(reason)
  for _, run in pairs(self.service.supervisor.runs) do
    run:finish_at_once(reason)
  end
end

return host
