--- The one way in which a task starts a child, and waits until nothing of it is left.
local native = require("synapsys.native")

--- What csrc/binding/child_plan.c reads.
---@class synapsys.ChildPlan
---@field words string[]
---@field env? table<string, string|false>
---@field cwd? string
---@field input? string for stdin, or for the link
---@field stdout? synapsys.Route
---@field stderr? synapsys.Route
---@field grace? number default: the process's
---@field max_bytes? integer
---@field inherits_stdin? boolean
---@field linked? boolean
---@field holds_context? boolean
---@field spares_background? boolean
---@field stoppable? boolean a stop of the run reaches it with no help from Lua

---@alias synapsys.Route "inherit"|"log"|"return"|"queue"|{ file: string }

---@class synapsys.Ending
---@field status? integer
---@field signal? integer
---@field signal_name? string
---@field signalled? boolean by the SDK
---@field overflowed? "stdout"|"stderr"|"reports"|"line"
---@field problem? string

--- `synapsys.testing` has another of these, in its stand-in for the I/O thread.
---@class synapsys.Spawner
---@field start fun(run: synapsys.Run, plan: synapsys.ChildPlan): any, string?
---@field watch fun(run: synapsys.Run, child: any): synapsys.Wait
---@field call_module? fun(ctx: synapsys.Context, module: string, call: string): any in its place

local process = {}

---@type synapsys.Spawner
process.spawner = {
  start = function(run, plan)
    return native.spawn(plan, run.handle)
  end,
  watch = function(run, child)
    return run.pending:watch(child:pollfd(), "r")
  end,
}

---@param run synapsys.Run
---@return synapsys.Spawner
function process.spawner_of(run)
  return (run.pending --[[@as any]]).spawner or process.spawner
end

--- Gets what is neither logged nor filed. It ends the child by raising, or by naming an overflow.
---@alias synapsys.Receiver fun(out: string, err: string, reports: string, last: boolean): string?

--- Returns how it ended, and then `true` and the error if the receiver raised.
---@param task synapsys.Task
---@param spawner synapsys.Spawner
---@param child any
---@param receive? synapsys.Receiver
---@return synapsys.Ending ending
---@return boolean? raised
---@return any err
local function follow(task, spawner, child, receive)
  local cancelled, ok, objection = false, true, nil
  while true do
    local wait = spawner.watch(task.run, child)
    if cancelled then
      task:shield(task.await, task, wait)
    elseif not task:await(wait) then
      cancelled = true
      child:cancel(task:cancellation().reason)
    end
    task.run.pending:cancel(wait)
    local ending, stdout, stderr, reports = child:take()
    if receive and ok and not objection then
      -- In a coroutine of its own: a cancellation at a bare yield must not abandon this loop.
      ok, objection = task:enter(receive, stdout, stderr, reports, ending ~= false)
    end
    if ending or wait.problem then
      ending = ending or { problem = wait.problem }
      ending.overflowed = ending.overflowed or (ok and objection) or nil
      return ending, not ok, objection
    elseif (objection or not ok) and not cancelled then
      cancelled = true
      child:cancel("cancel")
    end
  end
end

--- Runs a child to its end. A cancellation ends it, and is left for the caller to raise.
---@param task synapsys.Task
---@param plan synapsys.ChildPlan
---@param receive? synapsys.Receiver
---@return synapsys.Ending? ending
---@return string? cause why it could not start
function process.run(task, plan, receive)
  local run = task.run
  local spawner = process.spawner_of(run)
  plan.grace, plan.stoppable = plan.grace or run.process.grace, not task:is_shielded()
  local child, cause = spawner.start(run, plan)
  if not child then
    return nil, cause
  end
  local followed, ending, raised, err = pcall(follow, task, spawner, child, receive)
  child:close() -- even if Lua has run out of memory
  if not followed then
    error(ending, 0)
  elseif raised then
    error(err, 0)
  elseif ending.signalled and run.handle:stop_reason() == "shutdown" then
    run.lost_a_child = true
  end
  return ending
end

--- Raises the cancellation, if that is what ended the child. Work that it finished first stands.
---@param task synapsys.Task
---@param ending synapsys.Ending
function process.raise_if_cut_short(task, ending)
  if (ending.signalled or ending.problem) and task:cancellation() then
    task:raise_cancellation()
  end
end

--- What went wrong, or nil if it succeeded.
---@param name string
---@param ending synapsys.Ending
---@return string?
function process.failure(name, ending)
  if ending.problem then
    return ("%s was ended because %s"):format(name, ending.problem)
  elseif ending.signal then
    local how = ending.signal_name and " (" .. ending.signal_name .. ")" or ""
    return ("%s was ended by signal %d%s"):format(name, ending.signal, how)
  elseif not ending.status then
    return name .. " has ended, but the host took its exit status"
  elseif ending.status ~= 0 then
    return ("%s exited with status %d"):format(name, ending.status)
  end
  return ending.signalled and name .. " was ended by the shutdown" or nil
end

return process
