--- What `synapsys.testing` puts in place of the native thread's waits and the Cheetah client.
local Reply = require("synapsys.cheetah.reply")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")

local stand_ins = {}

local function nothing() end

--- A descriptor that is not ready at once never becomes so. A request goes to the spec's function.
---@param answer? function
---@return any
function stand_ins.waits(answer)
  return {
    cancel = nothing,
    watch = function()
      return {}
    end,
    request = function(_, spec)
      if not answer then
        errors.misuse("there is no network in synapsys.testing; pass the option request")
      end
      local response, problem = answer --[[@as function]]({
        url = spec.url,
        method = spec.method,
        headers = spec.headers or {},
        body = spec.body,
      })
      response = response
        and {
          status = response.status or 200,
          headers = response.headers or {},
          body = response.body or "",
        }
      return { over = true, response = response, problem = problem }
    end,
  }
end

---@param job synapsys.testing.Job
---@return any
function stand_ins.returns(job)
  return {
    on_change = nothing,
    wind_up = nothing,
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
