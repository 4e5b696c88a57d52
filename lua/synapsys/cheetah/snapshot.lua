--- A worker's state report, made to fit a message.
local json = require("synapsys.json")

local snapshot = {}

-- What a message needs beside its list of processes, with every name at its longest.
local ENVELOPE_BYTES = 4096

---@class synapsys.cheetah.ProcessState
---@field name string
---@field type string
---@field state string
---@field run_id? string

--- For when the whole list is too large. Idle processes are only named, under their type; those
--- that still do not fit are counted, and the idle are the first of them.
---@param worker table
---@param processes synapsys.cheetah.ProcessState[]
---@param limit integer the most bytes in a message
---@return table state
function snapshot.compact(worker, processes, limit)
  local state = { worker = worker, processes = json.array(), idle = {} }
  local room = limit - ENVELOPE_BYTES
  local function add(list, item)
    room = room - #assert(json.encode(item)) - 1
    if room >= 0 then
      list[#list + 1] = item
    else
      state.omitted = (state.omitted or 0) + 1
    end
  end
  for _, process in ipairs(processes) do
    if process.state ~= "idle" then
      add(state.processes, process)
    end
  end
  for _, process in ipairs(processes) do
    if process.state == "idle" then
      state.idle[process.type] = state.idle[process.type] or json.array()
      add(state.idle[process.type], process.name)
    end
  end
  return state
end

return snapshot
