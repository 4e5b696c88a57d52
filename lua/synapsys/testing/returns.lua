--- A worker's real `returns`, on a client whose messages go to the job under test.
local Client = require("synapsys.cheetah.client")
local Returns = require("synapsys.cheetah.returns")
local errors = require("synapsys.base.errors")
local json = require("synapsys.json")

---@param job synapsys.testing.Job
local function outbox_for(job)
  local outbox = {}
  function outbox.is_open()
    return true
  end
  function outbox.push(_, _, text)
    local message = json.decode(text)
    if message.kind == "progress" then
      job.progress[#job.progress + 1] = message.payload or {}
    else
      job.outcome = { kind = message.kind, payload = message.payload }
    end
    return true
  end
  return outbox
end

---@param job synapsys.testing.Job
---@param log synapsys.Log
---@return synapsys.Returns
return function(job, log)
  local client = Client.new({ url = "http://localhost/never-used", client_id = "testing" })
  client._delivery.outbox = outbox_for(job)
  local returns = Returns.new(client, log)

  -- A worker only warns of this, but a spec should fail.
  function returns.on_unsendable(_, _, problem)
    errors.misuse("ctx:progress cannot send that: %s", problem)
  end

  function returns.on_finished(_, run)
    job.result, job.error = run.result, run.failure and errors.describe(run.failure.value)
    Returns.on_finished(returns, run)
  end
  return returns
end
