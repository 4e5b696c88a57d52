-- An application that embeds the SDK, in a process of its own under the shim.
local Child = require("spec.support.child")
local Shim = require("spec.faults.support.shim")
local assert = require("luassert")
local json = require("synapsys.json")
local native = require("synapsys.native")
local procfs = require("spec.support.procfs")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local Host = {}
Host.__index = Host

local BUDGET, TOLERANCE = 0.3, 0.1

function Host.start(env)
  local shim = Shim.new()
  local words = { system.lua, "spec/faults/support/host_main.lua" }
  local child = Child.start(words, { env = shim:environment(env) })
  local self = setmetatable({ shim = shim, child = child, pid = child.pid }, Host)
  self.first_signals = self:call("signals")
  return self
end

local function order(self, ...)
  local path = self.shim.folder .. "/order"
  os.rename(system.write(path .. ".new", json.encode({ ... })), path)
end

-- Calls one of the `orders` in host_main.lua, and returns its result.
function Host:call(name, ...)
  local path = self.shim.folder .. "/answer"
  order(self, name, ...)
  local answer = wait.till("the host to answer " .. name, function()
    if self.child:status() then
      error(("the host died with status %d:\n%s"):format(self.child:status(), self:log()))
    end
    return system.read(path)
  end, 40)
  os.remove(path)
  return json.decode(answer).result
end

function Host:log()
  return self.child:complaints()
end

-- Waits for a Lua pattern in the log.
function Host:logs(pattern)
  if not pcall(self.child.prints, self.child, pattern) then
    error(("the host never logged %s, but:\n%s"):format(pattern, self:log()), 2)
  end
end

-- Asserts that the log has one line for each Lua pattern, in order, and nothing else.
function Host:logged_only(...)
  local lines = {}
  for line in self:log():gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  assert.equal(select("#", ...), #lines, self:log())
  for index, pattern in ipairs({ ... }) do
    assert.matches(pattern, lines[index])
  end
end

function Host:events(kind)
  return self.shim:events(self.pid, kind)
end

-- Waits for so many more events of that kind.
function Host:awaits(count, kind)
  local target = #self:events(kind) + count
  wait.till(("%d more of %s"):format(count, kind), function()
    return #self:events(kind) >= target
  end, 40)
end

function Host:is(connection)
  return wait.till("the worker to be " .. connection, function()
    local status = self:call("status")
    return status.connection == connection and status
  end)
end

function Host:threads()
  return procfs.number(self.pid, "Threads")
end

-- Asserts that besides so many threads of its own, it has those of so many lookups at most.
function Host:has_few_threads(own, lookups)
  local threads, each = self:threads(), self:events("second_half")[1] and 2 or 1
  assert(threads <= own + each * lookups, threads .. " threads")
end

function Host:has_its_signals()
  assert.same(self.first_signals, self:call("signals"))
  assert.same({}, self:events("sigaction"))
end

-- Gives an order that takes a time limit, asserts that it was kept, and returns the outcome.
function Host:keeps_budget(name, budget)
  budget = budget or BUDGET
  local outcome = self:call(name, budget)
  assert(outcome.seconds <= budget + TOLERANCE, ("%s took %.3f s"):format(name, outcome.seconds))
  return outcome
end

-- Asserts a clean exit that waits for nothing, with or without lua_close.
-- With `prelude` it first starts a worker with its `options`, and waits for its `seconds`.
function Host:exits(close_state, prelude)
  self:has_its_signals()
  order(self, "exit", close_state, prelude)
  assert.equal(0, self.child:wait(), self:log())
  local seconds = native.now() - tonumber(self.child:stdout():match("leaving at (%S+)"))
  assert(seconds < 2, ("the exit took %.1f s"):format(seconds))
end

-- How every scenario ends, whatever state the network is in.
function Host:shuts_down(budget)
  self:has_its_signals()
  assert.is_true(self:keeps_budget("shutdown", budget).ok)
  self:exits(true)
end

function Host:close()
  self.child:close()
  self.shim:close()
end

return Host
