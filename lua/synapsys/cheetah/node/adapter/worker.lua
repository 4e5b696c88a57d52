--- Projects `{ worker = { name, host }, processes = [{ name, type, state, run_id }] }`.
--- The worker is the one window, and each process is a context in it. A large worker only names
--- its idle processes, as `idle = { TYPE = [name] }`.
local fields = require("synapsys.cheetah.node.fields")
local json = require("synapsys.json")

local worker = {}

---@param report table
---@return boolean
function worker.matches(report)
  return json.type(report.state.worker) == "object" and report.state.processes ~= nil
end

---@param report table
---@return synapsys.cheetah.Topology? topology
---@return string? problem
function worker.project(report)
  local name, host = report.state.worker.name, report.state.worker.host
  local contexts, seen = {}, {}

  local function add_process(process, path)
    contexts[#contexts + 1] = {
      id = process.name,
      window_id = name,
      type = process.type,
      state = process.state,
      run_id = process.run_id,
    }
    return fields.required(fields.name, process.name, path .. ".name")
      or fields.unique(process.name, path .. ".name", seen)
      or fields.required(fields.name, process.type, path .. ".type")
      or fields.required(fields.name, process.state, path .. ".state")
      or fields.optional(fields.name, process.run_id, path .. ".run_id")
  end

  local function add_idle(idle)
    for _, kind in ipairs({ "endless", "progressive" }) do
      local path = "state.idle." .. kind
      local problem = fields.optional(fields.array, idle[kind], path)
      for _, process_name in ipairs(not problem and idle[kind] or {}) do
        problem = problem or add_process({ name = process_name, type = kind, state = "idle" }, path)
      end
      if problem then
        return problem
      end
    end
  end

  local problem = fields.required(fields.name, name, "state.worker.name")
    or fields.optional(fields.string, host, "state.worker.host")
    or fields.each_object(report.state.processes, "state.processes", add_process)
    or json.type(report.state.idle) == "object" and add_idle(report.state.idle)
  if problem then
    return nil, problem
  end
  return { windows = { { id = name, host = host } }, contexts = contexts }
end

return worker
