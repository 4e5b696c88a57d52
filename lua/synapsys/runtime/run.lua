--- One execution of a process: its body, its `on_stop` hook and its outcome.
local ProgressLog = require("synapsys.runtime.progress")
local Task = require("synapsys.runtime.task")
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local nesting = require("synapsys.runtime.nesting")

--- What all the runs of a worker share. Each reads these as its own fields.
---@class synapsys.RunServices
---@field engine any
---@field scheduler synapsys.Scheduler
---@field pending synapsys.Pending
---@field log synapsys.Log
---@field settings table<string, any> without the secret ones
---@field returns? synapsys.Returns
---@field new_context fun(run: synapsys.Run): synapsys.Context
---@field on_accepted fun(run: synapsys.Run)
---@field on_finished fun(run: synapsys.Run)

---@class synapsys.Run: synapsys.RunServices
---@field process synapsys.Process
---@field handle any the native run
---@field captured boolean
---@field id? string
---@field context synapsys.Context
---@field body synapsys.Task
---@field began number|false when it was accepted
---@field finished boolean
---@field stop_reason synapsys.StopReason|false kept once the run has finished
---@field timed_out? boolean
---@field lost_a_child? boolean a shutdown ended one, which it does even in a shield
---@field failure? synapsys.Failure the first
---@field result any
---@field reply? synapsys.cheetah.Reply
---@field progress_log? synapsys.ProgressLog
---@field spare_threads thread[]|false
---@field spare_strands? synapsys.Strand[]
local Run = {}
Run.__index = Run

--- Hears 1 as a shield or a cleanup begins, and -1 as it ends. A child's services tell its worker.
---@type fun(change: integer)
Run.on_shield = function() end

--- Tells both the application and the run's own log.
---@param level synapsys.Level
---@param what string
---@param detail string
function Run:report(level, what, detail)
  local message = ("'%s' %s: %s"):format(self.process.name, what, detail)
  self.handle:flush()
  self.handle:log(true, message)
  self.log:write(level, message)
end

---@param failure synapsys.Failure
function Run:fail(failure)
  local what = self.failure and "also failed" or "failed"
  self.failure = self.failure or failure
  if self.progress_log then
    self.progress_log:flush()
  end
  self:report("error", what, failure.trace)
end

---@param progress any
function Run:progress(progress)
  if self.finished then
    return
  elseif self.returns then
    return self.reply and self.returns:progress(self, progress)
  elseif self.captured and type(progress) == "table" then
    self.progress_log = self.progress_log or ProgressLog.new(self)
    self.progress_log:report(progress)
  end
end

--- `on_finished` sets `finished`, so that this is tried again if memory runs out part way.
function Run:finish()
  if not self.finished then
    self.spare_threads, self.stop_reason = false, self.stop_reason or self.handle:stop_reason()
    self.handle:finish(self.failure ~= nil)
    self.on_finished(self)
  end
end

--- For a run whose tasks cannot begin, or cannot go on.
---@param reason string
function Run:finish_at_once(reason)
  if not self.finished then
    self.failure = self.failure or { value = reason, trace = reason }
    pcall(self.report, self, "error", self.began and "failed" or "could not start", reason)
    pcall(self.body.root.cancel, self.body.root, "cancel")
    self:finish()
  end
end

--- Passes on a stop or a shutdown.
function Run:interrupt()
  self.body:wake() -- which passes it on too, if there is no memory for that now
  self.body.root:cancel(self.handle:stop_reason())
end

---@param run synapsys.Run
local function fail_if_timed_out(run)
  if not run.timed_out and run.body.root:timed_out() then
    local reason = "it timed out after " .. errors.span(run.process.timeout)
    run.timed_out = true
    run:fail({ value = reason, trace = reason })
  end
end

--- Looks at what the body returned before its cleanup runs, since that may never end.
---@param run synapsys.Run
---@param ok boolean
local function judge(run, ok, first, second)
  fail_if_timed_out(run)
  if ok and not errors.is_returned_failure(first, second) then
    if first ~= nil then
      run.result = first
    end
  elseif ok and not run.body.scope:is_cancelled_by(second) then
    if run.handle:stop_reason() then
      -- A listener that on_stop has closed returns just this.
      run:report("info", "returned after the stop", errors.describe(second))
    else
      run:fail({ value = second, trace = errors.describe(second) })
    end
  end
  return ok, first, second
end

---@param task synapsys.Task
local function conclude(task, ...)
  local run, root = task.run, task.root
  nesting.leave(root, judge(run, ...))
  fail_if_timed_out(run)
  if run.progress_log then
    run.progress_log:flush()
  end
  local own = root.own
  local is_cut_short = run.lost_a_child or own and own.seen and own.reason == "shutdown"
  if is_cut_short and run.process.type == "progressive" then
    run.handle:flush()
    run.handle:log(true, "[Synapsys] the run was cut short by a shutdown")
  end
  run:finish()
end

---@param run synapsys.Run
---@param failure synapsys.Failure
local function report_hook_failure(run, failure)
  run:report("error", "on_stop failed", failure.trace)
end

---@param task synapsys.Task
local function call_hook(task)
  local run, scope = task.run, task:open_scope()
  scope.on_failure = report_hook_failure
  nesting.leave(scope, task:enter(run.process.on_stop, run.context))
end

--- The hook is one more thing that a cancellation of the whole run wakes.
---@param run synapsys.Run
local function await_stop(run)
  local task = current.find() --[[@as synapsys.Task]]
  if run.process.type == "endless" then
    task:pass(math.huge)
  end
  if run.handle:stop_reason() or run.body.root:timed_out() then
    task:shield(call_hook, task)
  end
end

---@param run synapsys.Run
local function call_with_hook(run)
  local task = run.body
  local watcher = run.process.type == "endless" and nesting.spawn(task, "on_stop", await_stop, run)
  local scope = task:open_scope()
  scope.on_failure = Run.fail
  nesting.leave(scope, judge(run, task:enter(run.process.body, run.context)))
  if not watcher then
    await_stop(run)
  else
    watcher:cancel()
  end
end

---@param run synapsys.Run
local function begin(run)
  if run.finished then
    return
  end
  local process = run.process
  run.began = run.scheduler.now()
  run.handle:accept()
  run.on_accepted(run)
  if process.timeout then
    local root, limit = run.body.root, run.began + process.timeout
    root.limit, root.deadline = limit, limit
  end
  if process.on_stop then
    return call_with_hook(run)
  end
  return process.body(run.context)
end

--- Returns the function that makes a worker's runs.
---@param services synapsys.RunServices
---@return fun(process: synapsys.Process, id: string?, handle: any, captured: boolean): synapsys.Run
function Run.maker(services)
  local class = { __index = setmetatable(services, Run) }
  return function(process, id, handle, captured)
    local run = setmetatable({
      process = process,
      id = id,
      handle = handle,
      captured = captured,
      scheduler = services.scheduler, -- read at every wait
      began = false,
      finished = false,
      stop_reason = false,
      spare_threads = false,
    }, class) --[[@as synapsys.Run]]
    run.context = services.new_context(run)
    run.body = Task.new(run, { n = 2, begin, run }, conclude)
    run.body.root.on_failure = Run.fail
    return run
  end
end

return Run
