--- `timeout`, `retry` and `map`, each made of scopes.
local duration = require("synapsys.options.duration")
local entries = require("synapsys.base.entries")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local nesting = require("synapsys.runtime.nesting")
local schema = require("synapsys.options.schema")
local types = require("synapsys.options.types")

local deliver, leave = nesting.deliver, nesting.leave

---@class synapsys.RetryOptions
---@field attempts? integer in all; default 3, and `math.huge` never gives up
---@field delay? synapsys.Duration before the second; default 1 s
---@field max_delay? synapsys.Duration default 1 minute

---@class synapsys.MapOptions
---@field limit? integer how many at once; default 10

local patterns = {}

local FINITE_COUNT = types.integer(1, 2147483647)

---@type synapsys.Type
local function count(value)
  return value == math.huge and value or FINITE_COUNT(value),
    "a whole number from 1 up, or math.huge"
end

---@type synapsys.Field[]
local RETRY_FIELDS = {
  { "attempts", count, default = 3 },
  { "delay", duration.seconds, default = 1 },
  { "max_delay", duration.seconds, default = 60 },
}

---@type synapsys.Field[]
local MAP_FIELDS = { { "limit", count, default = 10 } }

---@param task synapsys.Task
---@param seconds number
---@param fn function
---@param ... any
---@return any ...
function patterns.timeout(task, seconds, fn, ...)
  local scope = task:open_scope(task.run.scheduler.now() + seconds)
  return deliver(scope, leave(scope, task:enter(fn, ...)))
end

local function pack(...)
  return { n = select("#", ...), ... }
end

local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

--- From a half to the whole. `math.random` would disturb the host's sequence.
---@return number
local function jitter()
  return 0.5 + tonumber(native.random_id():sub(1, 4), 16) / 0x20000
end

---@param task synapsys.Task
---@param options? synapsys.RetryOptions
---@param fn function
---@param ... any
---@return any ...
function patterns.retry(task, options, fn, ...)
  local values = schema.read(RETRY_FIELDS, options, "ctx:retry")
  local attempt, delay = 1, values.delay
  while true do
    local scope = task:open_scope()
    local outcome = pack(leave(scope, task:enter(fn, ...)))
    local ok, first, second = outcome[1], outcome[2], outcome[3]
    local failed = scope.failure or (ok and errors.is_returned_failure(first, second))
    if not failed or attempt >= values.attempts or task:cancellation() then
      return deliver(scope, unpack(outcome, 1, outcome.n))
    end
    delay = math.min(delay, values.max_delay)
    local pause = delay * jitter()
    local which = values.attempts < math.huge and attempt .. " of " .. values.attempts or attempt
    local what = ("will try again in %s, as attempt %s failed"):format(errors.span(pause), which)
    task.run:report("warn", what, errors.describe(ok and second or first))
    if not task:pass(pause) then
      task:raise_cancellation()
    end
    attempt, delay = attempt + 1, delay * 2
  end
end

---@param items any
---@return integer
local function length_of_list(items)
  if type(items) ~= "table" then
    errors.misuse("ctx:map takes a list; got %s", items == nil and "nil" or "a " .. type(items))
  end
  local length, found = #items, 0
  for key in entries(items) do
    if type(key) ~= "number" or key < 1 or key % 1 ~= 0 then
      errors.misuse("ctx:map takes a list, and this table has the key '%s'", tostring(key))
    end
    found = key <= length and found + 1 or -math.huge
  end
  if found ~= length then
    errors.misuse("ctx:map takes a list, and this table has holes")
  end
  return length
end

--- `limit` tasks share out the items, and give each a scope of its own.
---@param task synapsys.Task
---@param origin string
---@param items any[]
---@param fn fun(item: any, index: integer): any, any
---@param options? synapsys.MapOptions
---@return any[]? results
---@return any err
function patterns.map(task, origin, items, fn, options)
  local length, limit = length_of_list(items), schema.read(MAP_FIELDS, options, "ctx:map").limit
  local results, taken, problem, runners = {}, 0, nil, {}
  local scope = task:open_scope()

  local function run_items(number)
    local runner = runners[number]
    while taken < length do
      if runner:cancellation() then
        runner:raise_cancellation()
      end
      taken, runner.deadline = taken + 1, 0
      local index, inner = taken, runner:open_scope()
      local first, second = deliver(inner, leave(inner, runner:enter(fn, items[index], index)))
      results[index] = first
      if errors.is_returned_failure(first, second) and not inner:is_cancelled_by(second) then
        if problem == nil then
          problem = second
          scope:cancel("cancel")
        else
          task.run:report(
            "error",
            ("also failed on item %d"):format(index),
            errors.describe(second)
          )
        end
      end
      if runner.deadline == 0 and taken < length then -- the item never waited
        runner:checkpoint()
      end
    end
  end

  local function start_runners()
    for number = 1, math.min(limit, length) do
      runners[number] = nesting.spawn(task, origin, run_items, number)._task
    end
  end

  local ok, err = leave(scope, pcall(start_runners))
  if not ok and problem ~= nil then
    task.run:report("error", "also failed", errors.describe(problem))
  end
  deliver(scope, ok, err)
  if problem ~= nil then
    return nil, problem
  end
  return results
end

return patterns
