local Rig = require("spec.sdk.rig")

describe("Core's reply", function()
  after_each(Rig.close_all)

  it("commands a process however its name and keys are spelled", function()
    local rig = Rig.new()
    for _, name in ipairs({ "café", "a&b", "😀" }) do
      rig.worker:endless(name, Rig.until_stopped)
    end
    rig:start()
    rig:respond(
      200,
      [[{"other": [{"name":"café","desiredState":"stopping","desiredToken":9}], "processes": [
        {"name":"café","desiredState":"running","desiredToken":1,"runId":9223372036854775807},
        {"desiredToken":2,"more":{"name":"x"},"name":"a\u0026b","desiredState":"running"},
        {"n\u0061me":"\ud83d\ude00","desiredState":"runnin\u0067","desiredToken":3}]}]]
    )
    assert.equal("9223372036854775807", rig:reaches("café", "running", 1).run_id)
    rig:reaches("a&b", "running", 2)
    rig:reaches("😀", "running", 3)
  end)
end)
