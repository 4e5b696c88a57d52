--- The main program of an isolated body. The rest of the SDK loads only if the context is used.
local codec = require("synapsys.child.codec")
local link = require("synapsys.child.link")
local module = require("synapsys.child.module")
local parent = require("synapsys.child.inside.parent")

local RUN = "synapsys.child.inside.run"

local context = { name = parent.about.name, run_id = parent.about.run_id }

---@return synapsys.Context
local function real_context()
  return require(RUN).open(context)
end

local stack = ""

local function keep_stack(err)
  local text = debug.traceback("", 2)
  text = text:match("^(.*)\n[^\n]*'xpcall'") or text
  stack = text:gsub("\n\t%(%.%.%.tail calls%.%.%.%)$", "")
  return err
end

---@param err any
---@return string
local function describe(err)
  return type(err) == "string" and err or require("synapsys.base.errors").describe(err)
end

--- Tells the worker `true` and the results, or `false`, the error and its trace. Nil is cancelled.
---@param ok? boolean
local function report(ok, ...)
  if ok then
    local text, problem = module.encode_results(parent.about.module, ...)
    parent.send(
      link.OUTCOME,
      text and codec.encode(true) .. text or codec.encode(false, problem, problem)
    )
  elseif ok == false then
    local err, trace = ...
    parent.send(
      link.OUTCOME,
      codec.encode(false, err, trace) or codec.encode(false, describe(err), trace)
    )
  else
    parent.send(link.OUTCOME)
  end
end

--- Reports a failure before the cleanup too, since a shutdown or a crash may end that.
---@param ok boolean
---@param trace? string
local function report_early(ok, trace, ...)
  local errors, failure = require("synapsys.base.errors"), package.loaded[RUN].failure()
  if failure then
    report(false, failure.value, failure.trace)
  elseif not ok and not errors.is_cancellation((...)) then
    report(false, ..., trace)
  elseif ok and errors.is_returned_failure(...) then
    report(true, ...)
  end
end

---@param ok boolean
local function conclude(ok, ...)
  local trace = not ok and describe((...)) .. stack or nil
  if package.loaded[RUN] then
    report_early(ok, trace, ...)
    report(package.loaded[RUN].close(ok, trace, ...))
  elseif ok then
    report(true, ...)
  else
    report(false, ..., trace)
  end
end

--- A bare `coroutine.yield()` gives way and is a cancellation point, as it is in any body.
---@param thread thread
---@param resumed boolean
local function drive(thread, resumed, ...)
  if not resumed then
    return conclude(false, ...)
  elseif coroutine.status(thread) == "dead" then
    return conclude(...)
  elseif (...) ~= nil then
    return conclude(false, "[Synapsys] the body yielded values, and no scheduler is there for them")
  end
  local goes_on, cancellation = pcall(context.sleep, context, 0)
  if goes_on then
    return drive(thread, coroutine.resume(thread))
  end
  local close = rawget(coroutine, "close")
  if close then
    close(thread)
  end
  return conclude(false, cancellation)
end

return function()
  io.stdout:setvbuf("line")
  package.loaded["synapsys.child.parent"] = { context = real_context }
  setmetatable(context, {
    __index = function(_, key)
      return real_context()[key]
    end,
  })
  local thread = coroutine.create(function()
    return xpcall(function()
      return module.load(parent.about.module)(context, codec.decode(parent.about.call))
    end, keep_stack)
  end)
  drive(thread, coroutine.resume(thread))
end
