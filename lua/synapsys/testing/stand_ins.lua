--- What `synapsys.testing` puts in place of the Cheetah client.
local Reply = require("synapsys.cheetah.reply")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")

local stand_ins = {}

local function nothing() end

---@param job synapsys.testing.Job
---@return any
function stand_ins.returns(job)
  return {
    on_change = nothing,
    wind_up = function()
      return true
    end,
    on_accepted = function(_, run)
      run.reply = true
    end,
    -- A worker only warns of progress that it cannot send, but a spec should fail.
    progress = function(_, _, payload)
      local text, problem = json.encode(payload or {})
      problem = Reply.payload_problem(payload) or problem
      if problem then
        errors.misuse("ctx:progress cannot send that: %s", problem)
      end
      job.progress[#job.progress + 1] = json.decode(text --[[@as string]])
    end,
    on_finished = function(_, run)
      job.result = run.result
      job.error = run.failure and errors.describe(run.failure.value)
    end,
  }
end

return stand_ins
