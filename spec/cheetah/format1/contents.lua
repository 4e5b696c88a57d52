-- What returns.db and dump.rdb hold. The first release wrote them by running `fill`, so they stay
-- as they are, whatever later releases would write.
local assert = require("luassert")
local samples = require("spec.cheetah.samples")

local contents = {}

local function message(id, fields)
  local format = '{"message_id":"%s","timestamp_ms":1784455301800,"client_id":"shop",'
    .. '"instance_id":"first",%s}'
  return format:format(id, fields)
end

local function response(id, kind, seq, payload)
  local format = '"stream_key":"shop/jobs","kind":"%s","refers_to":{"command_id":"c"},"seq":%d,'
  return message(id, format:format(kind, seq) .. '"payload":' .. payload)
end

local PROGRESS = response("old-1", "progress", 1, '{"note":"café \\u0000 \\ud83d\\ude00"}')
local RESULT = response("old-2", "result", 2, '{"id":18446744073709551616,"tags":[]}')
local EVENT = message("old-3", '"stream_key":"shop/jobs","kind":"event"')
local STRAY = message("old-4", '"stream_key":"shop/state_reports","kind":"event"')
local REPORT = message(
  "old-5",
  '"type":"state_report","trigger":"connect","state":{"worker":{"name":"shop","host":"web-1"},'
    .. '"processes":[{"name":"sweep","type":"endless","state":"running","run_id":"7"}]}'
)

function contents.fill(node)
  for _, text in ipairs({ PROGRESS, RESULT, STRAY, REPORT }) do
    assert(node:ingest("alice", text))
  end
  assert(node:ingest("bob", EVENT))
  assert(node:register_runtime("alice", "shop", "first"))
  assert(node:expect("alice", "promised", "till", "first"))
end

function contents.check(node)
  local texts, cursor = node:history("alice", "shop/jobs")
  assert.same({ PROGRESS, RESULT }, texts)
  assert.same({ STRAY, REPORT }, (node:history("alice", "shop/state_reports")))
  assert.same({ EVENT }, (node:history("bob", "shop/jobs")))
  assert.equal(RESULT, node:wait("alice", "c", 1))
  assert.equal(REPORT, node:latest_state("alice", "shop"))
  assert.same({ { id = "shop", host = "web-1" } }, node:windows("alice", "shop"))
  assert.same(
    { { id = "sweep", window_id = "shop", type = "endless", state = "running", run_id = "7" } },
    node:contexts("alice", "shop")
  )

  local new = samples.event()
  for text, outcome in pairs({
    [REPORT] = "duplicate",
    [samples.response("progress", "c", 1)] = "duplicate",
    [samples.response("result", "c", 1)] = "sequence_conflict",
    [samples.event({ instance_id = "second" })] = "stale_instance",
    [samples.response("result", "promised", 1)] = "stale_instance",
    [new] = "accepted",
  }) do
    assert.equal(outcome, samples.outcome(node:ingest("alice", text)))
  end
  assert.same({ new }, (node:history("alice", "shop/jobs", { after = cursor })))
end

return contents
