--- `ctx:exec` and `synapsys.command`: a program, with no shell.
local options = require("synapsys.child.options")
local process = require("synapsys.child.process")

---@class synapsys.ExecResult
---@field status? integer
---@field signal? integer
---@field stdout? string if it was asked to be returned
---@field stderr? string

local exec = {}

local find, sub = string.find, string.sub

---@alias synapsys.Taker fun(bytes: string, is_last: boolean): "line"? overflowed

--- Returns a function that takes a stream's bytes as they come, and passes on its lines.
---@param callback fun(line: string)
---@param max_bytes integer
---@return synapsys.Taker
local function new_splitter(callback, max_bytes)
  local pieces, size = {}, 0
  return function(bytes, is_last)
    local at = 1
    while at <= #bytes or (is_last and size > 0) do
      local feed = find(bytes, "\n", at, true)
      local line = sub(bytes, at, feed and feed - 1)
      at = (feed or #bytes) + 1
      if size + #line > max_bytes then
        return "line"
      elseif not feed and not is_last then
        pieces[#pieces + 1], size = line, size + #line
        return nil
      elseif size > 0 then
        line, pieces, size = table.concat(pieces) .. line, {}, 0
      end
      callback(sub(line, -1) == "\r" and sub(line, 1, -2) or line)
    end
  end
end

--- The stream's route, and what takes its bytes if Lua is to have them.
---@param values synapsys.ExecOptions
---@param stream "stdout"|"stderr"
---@param result synapsys.ExecResult
---@return synapsys.Route
---@return synapsys.Taker?
local function route(values, stream, result)
  local output = values[stream]
  if output == "return" then
    return output, function(bytes)
      result[stream] = bytes -- it all comes at the end
    end
  elseif output == "log" or (type(output) == "table" and rawget(output, "file")) then
    return output
  end
  return "queue", new_splitter(output, values.max_bytes)
end

---@param task synapsys.Task
---@param argv any
---@param given any
---@return synapsys.ExecResult? result
---@return string? problem
---@return synapsys.ExecResult? result of a program that failed
function exec.run(task, argv, given)
  local words, values = options.read(argv, given, "ctx:exec")
  local name, result = words[1], {}
  local stdout, take_stdout = route(values, "stdout", result)
  local stderr, take_stderr = route(values, "stderr", result)
  ---@type synapsys.ChildPlan
  local plan = {
    words = words,
    env = values.env --[[@as table?]],
    cwd = values.cwd,
    input = values.stdin,
    stdout = stdout,
    stderr = stderr,
    grace = values.grace --[[@as number?]],
    max_bytes = values.max_bytes,
  }
  task:checkpoint()
  local ending, cause = process.run(task, plan, function(out, err, _, is_last)
    return take_stdout and take_stdout(out, is_last) or take_stderr and take_stderr(err, is_last)
  end)
  if not ending then
    return nil, ("cannot run %s: %s"):format(name, cause)
  end
  process.raise_if_cut_short(task, ending)
  result.status, result.signal = ending.status, ending.signal
  local problem = process.failure(name, ending)
  if ending.overflowed then
    problem = ("%s wrote more than max_bytes (%d) to %s"):format(
      name,
      values.max_bytes,
      ending.overflowed == "line" and "one line" or ending.overflowed
    )
  end
  if problem then
    return nil, problem, result
  end
  return result
end

--- A body that is one `ctx:exec`. Mistakes raise now.
---@param argv any
---@param given any
---@return synapsys.Body
function exec.command(argv, given)
  local words, values = options.read(argv, given, "synapsys.command")
  return function(ctx)
    return ctx:exec(words, values)
  end
end

return exec
