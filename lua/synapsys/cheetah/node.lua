--- The Cheetah ingestion node: validates, fences, deduplicates and keeps what clients return.
--- A method that fails returns nil, a code and a message.
local Waiters = require("synapsys.cheetah.node.waiters")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local history = require("synapsys.cheetah.node.history")
local json = require("synapsys.json")
local message = require("synapsys.cheetah.node.message")
local options = require("synapsys.cheetah.node.options")

---@alias synapsys.cheetah.Verdict
---| "appended"
---| "completed" # appended, as its command's first terminal message
---| "duplicate"
---| "conflict"
---| "replaced"
---| "not_attempted"

--- What SQLite and Redis both provide. Any method may return nil, a code and a message.
---@class synapsys.cheetah.Store
---@field CURSOR string the pattern of its cursors
---@field append fun(self, entry: synapsys.cheetah.Entry): synapsys.cheetah.Verdict?, ...
---@field register fun(self, principal, client_id, instance_id): any, ...
---@field unregister fun(self, principal, client_id, instance_id): any, ...
---@field expect fun(self, principal, command_id, client_id, instance_id): any, ...
---@field read fun(self, principal, stream, cursor, count, backwards): string[][]?, ...
---@field snapshot fun(self, principal, client_id, part: "report"|"topology"): string?, ...
---@field outcome fun(self, principal, command_id): string?, ...
---@field watch fun(self, waiter: synapsys.cheetah.Waiter, condition: fun(): any)
---@field close fun(self)

---@class synapsys.cheetah.Node
---@field max_message_bytes integer|false
---@field package store synapsys.cheetah.Store?
---@field package adapters synapsys.cheetah.Adapter[]
---@field package waiters synapsys.cheetah.Waiters
local Node = {}
Node.__index = Node

---@class synapsys.cheetah.Receipt
---@field status "accepted"|"duplicate"
---@field rpc_resolved_locally boolean whether a `wait` on this node, in this process, was resolved

local REFUSALS = {
  replaced = { "stale_instance", "instance_id is not the runtime now registered for client_id" },
  not_attempted = {
    "stale_instance",
    "client_id and instance_id are not those that refers_to.command_id was sent to",
  },
  conflict = { "sequence_conflict", "seq is taken by another kind of message for this command" },
}

---@param self synapsys.cheetah.Node
---@return synapsys.cheetah.Store
local function store_for(self, principal)
  options.check_text(principal, "the principal")
  if not self.store then
    errors.misuse("the node is closed")
  end
  return self.store
end

local function ingest(self, principal, text, family)
  local store = store_for(self, principal)
  if type(text) ~= "string" then
    errors.misuse("the message must be JSON text, not a %s", type(text))
  end
  local document, text_or_code, unreadable = message.parse(text, self.max_message_bytes)
  if not document then
    return nil, text_or_code, unreadable
  end
  family = family or message.is_state_report(document) and message.state_report or message.ordinary
  local entry, invalid = family(principal, document, text_or_code, self.adapters)
  if not entry then
    return nil, "invalid_message", invalid, document
  end
  local verdict, code, problem = store:append(entry)
  if not verdict then
    return nil, code, problem, document
  elseif REFUSALS[verdict] then
    return nil, REFUSALS[verdict][1], REFUSALS[verdict][2], document
  end
  return {
    status = verdict == "duplicate" and "duplicate" or "accepted",
    rpc_resolved_locally = verdict == "completed"
      and self.waiters:wake(Waiters.key(principal, entry.command_id), entry.text),
  }
end

local function without_document(receipt, code, problem)
  if receipt then
    return receipt
  end
  return nil, code, problem
end

--- Ingests a message of either family, for a host that has one route for both.
---@param principal string
---@param text string JSON
---@return synapsys.cheetah.Receipt? receipt
---@return string? code
---@return string? problem
---@return table? document the refused message's top-level fields, if it could be parsed
function Node:ingest(principal, text)
  return ingest(self, principal, text)
end

--- Ingests a progress, result, error, event or telemetry message.
---@param principal string
---@param text string JSON
---@return synapsys.cheetah.Receipt? receipt
---@return string? code
---@return string? problem
function Node:ingest_message(principal, text)
  return without_document(ingest(self, principal, text, message.ordinary))
end

--- Ingests a snapshot, which replaces the client's state, contexts and windows.
---@param principal string
---@param text string JSON
---@return synapsys.cheetah.Receipt? receipt
---@return string? code
---@return string? problem
function Node:ingest_state_report(principal, text)
  return without_document(ingest(self, principal, text, message.state_report))
end

local function confirm(done, code, problem)
  if done then
    return true
  end
  return nil, code, problem
end

local function check_runtime(client_id, instance_id)
  options.check_text(client_id, "client_id")
  options.check_text(instance_id, "instance_id")
end

--- Makes this instance the client's runtime. Returns from any other are then stale.
---@param principal string
---@param client_id string
---@param instance_id string
---@return true? done
---@return string? code
---@return string? problem
function Node:register_runtime(principal, client_id, instance_id)
  check_runtime(client_id, instance_id)
  return confirm(store_for(self, principal):register(principal, client_id, instance_id))
end

--- Notes that this instance has gone. A replacement's registration is left alone.
---@param principal string
---@param client_id string
---@param instance_id string
---@return true? done
---@return string? code
---@return string? problem
function Node:unregister_runtime(principal, client_id, instance_id)
  check_runtime(client_id, instance_id)
  return confirm(store_for(self, principal):unregister(principal, client_id, instance_id))
end

--- Notes who was sent a command. Only that instance can then respond to it.
---@param principal string
---@param command_id string
---@param client_id string
---@param instance_id string
---@return true? done
---@return string? code
---@return string? problem
function Node:expect(principal, command_id, client_id, instance_id)
  options.check_text(command_id, "command_id")
  check_runtime(client_id, instance_id)
  return confirm(store_for(self, principal):expect(principal, command_id, client_id, instance_id))
end

--- A page of a stream, oldest first. Only an empty page means that there is no more.
---@param principal string
---@param stream string the suffix, as clients send it
---@param page? synapsys.cheetah.Page
---@return string[]? texts
---@return string cursor_or_code the `after` that continues from here, now or later
---@return string? problem
function Node:history(principal, stream, page)
  local store = store_for(self, principal)
  options.check_text(stream, "the stream")
  return history.read(store, principal, stream, page)
end

local function snapshot(self, principal, client_id, part)
  options.check_text(client_id, "client_id")
  return store_for(self, principal):snapshot(principal, client_id, part)
end

--- The client's latest accepted state report. Nil without a code if there is none.
---@param principal string
---@param client_id string
---@return string? text
---@return string? code
---@return string? problem
function Node:latest_state(principal, client_id)
  return snapshot(self, principal, client_id, "report")
end

local function registry(self, principal, client_id, name)
  local topology, code, problem = snapshot(self, principal, client_id, "topology")
  if code then
    return nil, code, problem
  end
  return json.array(topology and json.decode(topology)[name])
end

--- The contexts in the client's latest snapshot.
---@param principal string
---@param client_id string
---@return table[]? contexts
---@return string? code
---@return string? problem
function Node:contexts(principal, client_id)
  return registry(self, principal, client_id, "contexts")
end

--- The windows in the client's latest snapshot.
---@param principal string
---@param client_id string
---@return table[]? windows
---@return string? code
---@return string? problem
function Node:windows(principal, client_id)
  return registry(self, principal, client_id, "windows")
end

--- A command's first terminal message, whether it came before this call or comes during it.
--- Yields inside a body or nginx, and blocks elsewhere. It outlasts an outage of the store.
---@param principal string
---@param command_id string
---@param timeout? number|string 30 seconds if left out
---@return string? text
---@return string? code "timeout", or why the store could not be asked
---@return string? problem
function Node:wait(principal, command_id, timeout)
  local store = store_for(self, principal)
  options.check_text(command_id, "command_id")
  local seconds = duration.check(timeout or 30, "the timeout")
  local waiter = self.waiters:add(Waiters.key(principal, command_id), seconds)
  local stored, code, problem
  local watched, interruption = pcall(store.watch, store, waiter, function()
    if not waiter.outcome then
      stored, code, problem = store_for(self, principal):outcome(principal, command_id)
    end
    return waiter.outcome or stored or code == "unsupported_format"
  end)
  self.waiters:remove(waiter)
  if not watched then
    error(interruption, 0) -- such as the cancellation of the body that waited
  elseif waiter.outcome or stored then
    return waiter.outcome or stored
  end
  return nil, code or "timeout", problem or ("no result or error came within %gs"):format(seconds)
end

--- Releases the store. Safe twice, and through `<close>`.
function Node:close()
  if self.store then
    self.store:close()
    self.store = nil
  end
end
Node.__close = Node.close

local node = {}

---@class synapsys.cheetah.NodeOptions
---@field sqlite? string a file, or ":memory:"
---@field redis? string `redis://[user][:password@]host[:port][/database]`, under OpenResty
---@field max_message_bytes? integer|false measured after parsing (1 MiB); false removes the limit
---@field retention? { max_messages?: integer, max_age?: number|string, identities?: number|string }
---@field adapters? synapsys.cheetah.Adapter[] the first that matches projects a report

--- Opens a node on one store. An SQLite file is checked now, and Redis at each use.
---@param given synapsys.cheetah.NodeOptions
---@return synapsys.cheetah.Node? node
---@return string? problem
function node.new(given)
  local settings, waiters = options.read(given), Waiters.new()
  local kind = settings.sqlite and "sqlite" or "redis"
  local store, problem =
    require("synapsys.cheetah.node." .. kind).open(settings[kind], settings.retention, waiters)
  if not store then
    return nil, problem
  end
  local self = {
    store = store,
    waiters = waiters,
    adapters = settings.adapters,
    max_message_bytes = settings.max_message_bytes,
  }
  return setmetatable(self, Node), nil
end

return node
