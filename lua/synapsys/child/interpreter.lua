--- The worker's side of a child that is Lua: which program runs it, and what its context asks for.
local codec = require("synapsys.child.codec")
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local link = require("synapsys.child.link")
local native = require("synapsys.native")
local process = require("synapsys.child.process")
local stdlib = require("synapsys.base.stdlib")

local interpreter = {}

--- The first word of a standalone program's command line, read before the program can change it.
---@return string?
local function own_program()
  local arguments, first = rawget(_G, "arg"), 0
  if type(arguments) ~= "table" then
    return nil
  end
  while rawget(arguments, first - 1) do
    first = first - 1
  end
  local program = rawget(arguments, first)
  local name = type(program) == "string" and program:match("[^/]*$") or ""
  return (name:find("^luajit") or name:find("^lua[%d.-]*$")) and program or nil
end

local DEFAULT = own_program() or stdlib.jit and "luajit" or "lua" .. _VERSION:match("[%d.]+")

--- An isolated body loads the SDK when it first uses its context, and may have changed folder by
--- then. So each relative template is repeated at the end, from the root.
---@param templates string
---@return string
local function anchored(templates)
  local folder, all = native.folder(), templates
  for template in templates:gmatch("[^;]+") do
    if folder and template:sub(1, 1) ~= "/" then
      all = all .. ";" .. folder .. "/" .. template
    end
  end
  return all
end

--- Source that gives a new interpreter this one's module paths, unless they are another Lua's.
---@param anchors? boolean
---@return string
function interpreter.paths(anchors)
  local source = "if _VERSION == %q then package.path, package.cpath = %q, %q end "
  local adapt = anchors and anchored or tostring
  return source:format(_VERSION, adapt(package.path), adapt(package.cpath))
end

---@param run synapsys.Run
---@return string
function interpreter.program(run)
  return run.settings.interpreter or DEFAULT
end

--- The task in which a body that `what` made has been called.
---@param ctx any
---@param what string
---@return synapsys.Task
function interpreter.task_of(ctx, what)
  local task = current.find()
  if type(ctx) == "table" and ctx.checkpoint then
    ctx:checkpoint() -- in a child, this is what makes its context a real one
    task = current.find()
  end
  if not task then
    errors.misuse("%s makes a body: register it, or call it with the context inside a run", what)
  elseif not task:can_wait() then
    errors.cannot_wait(what)
  end
  return task --[[@as synapsys.Task]]
end

--- Runs an interpreter to its end, acting on its reports. Raises a cancellation that ended it.
---@param task synapsys.Task
---@param name string of the script or the module
---@param chunks string[] its source, each piece of which follows a `-e`
---@param call? string the module's arguments, encoded
---@return string? problem why it failed, if it did
---@return string? outcome the last thing that it reported, encoded
function interpreter.run(task, name, chunks, call)
  local run, outcome = task.run, nil
  local program = interpreter.program(run)
  local about = assert(codec.encode({
    name = run.process.name,
    grace = run.process.grace,
    run_id = run.id,
    interpreter = program,
    module = call and name,
    call = call,
  }))
  ---@type synapsys.ChildPlan
  local plan = {
    words = { program },
    input = link.message(link.RUN, about),
    stdout = "log",
    stderr = "log",
    max_bytes = link.MOST_BYTES,
    linked = true,
    holds_context = call ~= nil,
  }
  for index, chunk in ipairs(chunks) do
    plan.words[2 * index], plan.words[2 * index + 1] = "-e", chunk
  end
  local ending, cause = process.run(task, plan, function(_, _, reports)
    for kind, text in link.each(reports) do
      if kind == link.OUTCOME then
        outcome = text
      elseif kind == link.PROGRESS then
        run.context:progress((codec.decode(text)))
      elseif kind == link.LOG then
        local level, message, is_own = codec.decode(text)
        if is_own then
          run.log:write(level, message)
        else
          run.log:relay(level, run.process.name, message)
        end
      end
    end
  end)
  if not ending then
    local advice = "name the Lua program in the setting interpreter"
    return ("cannot run %s for %s: %s; %s"):format(program, name, cause, advice)
  elseif outcome == "" then -- it ended by its cancellation
    ending.signalled, outcome = true, nil
  end
  if not outcome then
    process.raise_if_cut_short(task, ending)
  end
  if ending.overflowed then
    return ("%s sent a value of more than %d bytes"):format(name, link.MOST_BYTES)
  end
  local failure = process.failure(name, ending)
  if failure and not outcome and task:cancellation() then
    error(failure, 0) -- returned, it would pass for an effect of the cancellation
  end
  return failure, outcome
end

return interpreter
