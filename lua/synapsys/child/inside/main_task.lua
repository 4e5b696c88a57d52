--- Makes a task of a child's main program. That cannot yield, so it waits by running the other
--- tasks itself, and the scheduler never sees it.
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")

local main_task = {}

-- How long it runs before a checkpoint looks for other work.
local SLICE = 0.0005

---@param task synapsys.Task
function main_task.adopt(task)
  local run, woken = task.run, false
  local engine, scheduler = run.engine, run.scheduler --[[@as synapsys.RoundRobin]]

  local supervisor = { engine = engine } ---@type any
  function supervisor.dispatch()
    local kind, id = engine:next_event()
    if kind == "wait_over" then
      run.pending:on_over(id)
    end
    return kind ~= nil
  end

  local function give_way()
    engine:leave() -- which looks for descriptors that it has closed under other tasks
    scheduler:step(supervisor, scheduler.slice)
    run.handle:enter(SLICE, math.huge)
  end
  task.suspend = give_way

  function task.park(_, deadline)
    woken = false
    engine:leave()
    repeat
      native.is_ready(engine:pollfd(), "r", math.min(deadline, scheduler.wake_at) - native.now())
      give_way()
    until woken or native.now() >= deadline
  end

  function task.wake()
    woken = true
  end

  function task.can_wait()
    return not scheduler.running
  end

  function current.lookup()
    return task
  end
end

return main_task
