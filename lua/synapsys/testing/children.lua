--- What `synapsys.testing` puts in place of child processes. Programs go to the spec's function,
--- an isolated module is called in this VM, and a script is real.
local codec = require("synapsys.child.codec")
local current = require("synapsys.runtime.current")
local duration = require("synapsys.options.duration")
local errors = require("synapsys.base.errors")
local module = require("synapsys.child.module")
local nesting = require("synapsys.runtime.nesting")
local process = require("synapsys.child.process")

---@class synapsys.testing.Answer: synapsys.ExecResult
---@field takes? synapsys.Duration of fake time

---@alias synapsys.testing.Exec fun(argv: string[], how: table): synapsys.testing.Answer?, string?

local children = {}

local SIGTERM, NOT_FOUND = 15, 127

local function nothing() end

--- Sends a stream where a real one would go, and returns what is left for the caller.
---@param run synapsys.Run
---@param plan synapsys.ChildPlan
---@param answer synapsys.testing.Answer
---@param ending synapsys.Ending
---@param stream "stdout"|"stderr"
---@return string
local function route(run, plan, answer, ending, stream)
  local to, text = plan[stream], answer[stream] or ""
  if to == "log" then
    run.handle:log(stream == "stderr", text)
  elseif type(to) == "table" then
    local file = assert(io.open(to.file, "ab"))
    assert(file:write(text))
    assert(file:close())
  elseif to == "return" and #text > plan.max_bytes then
    text, ending.overflowed = text:sub(1, plan.max_bytes), stream
  end
  return (to == "return" or to == "queue") and text or ""
end

--- A real program's files are emptied before it starts.
---@param plan synapsys.ChildPlan
---@return string? problem
local function empty_files(plan)
  for _, to in ipairs({ plan.stdout, plan.stderr }) do
    if type(to) == "table" then
      local file, problem = io.open(to.file, "wb")
      if not file then
        return "cannot write " .. problem
      end
      file:close()
    end
  end
end

--- A child that has already ended as the spec's function says.
---@param run synapsys.Run
---@param plan synapsys.ChildPlan
---@param exec synapsys.testing.Exec
---@return table? child
---@return string? cause
local function pretend(run, plan, exec)
  local is_shell, problem = plan.spares_background, empty_files(plan)
  if problem then
    return nil, problem
  end
  local argv = is_shell and { "sh", "-c", plan.words[3] } or plan.words
  local answer, cause = exec(argv, { stdin = plan.input, env = plan.env, cwd = plan.cwd })
  if not answer and not is_shell then
    return nil, cause or "the spec's function gave no answer"
  end
  answer = answer or { status = NOT_FOUND, stderr = cause }
  local ending =
    { signal = answer.signal, status = not answer.signal and (answer.status or 0) or nil }
  local task = current.find() --[[@as synapsys.Task]]
  if answer.takes and not task:pass(duration.check(answer.takes, "takes")) then
    ending, answer = { signal = SIGTERM, signalled = true }, {}
  end
  local stdout = route(run, plan, answer, ending, "stdout")
  local stderr = route(run, plan, answer, ending, "stderr")
  return {
    close = nothing,
    take = function()
      return ending, stdout, stderr, ""
    end,
  }
end

---@param name string
local function copy_results(name, ...)
  local text, problem = module.encode_results(name, ...)
  return codec.decode(text or error(problem, 0))
end

--- In a scope of its own, since a child's tasks and cleanup end before its call returns.
---@param ctx synapsys.Context
---@param name string
---@param call string
local function call_module(ctx, name, call)
  local task, fn = current.find(), module.load(name)
  ---@cast task synapsys.Task
  local scope = task:open_scope()
  return copy_results(
    name,
    nesting.deliver(scope, nesting.leave_body(scope, task:enter(fn, ctx, codec.decode(call))))
  )
end

---@param exec? synapsys.testing.Exec|"real"
---@param isolate? boolean
---@return synapsys.Spawner
function children.spawner(exec, isolate)
  return {
    call_module = not isolate and call_module or nil,
    start = function(run, plan)
      if plan.linked or exec == "real" or (plan.spares_background and not exec) then
        return process.spawner.start(run, plan)
      elseif not exec then
        errors.misuse(
          'synapsys.testing runs no program; pass the option exec, a function or "real"'
        )
      end
      return pretend(run, plan, exec --[[@as function]])
    end,
    watch = function(run, child)
      local pending = run.pending --[[@as synapsys.testing.Pending]]
      return child.pollfd and pending:watch_child(child:pollfd()) or { over = true }
    end,
  }
end

return children
