-- The Cheetah client, against a bare libcurl loop. The server is nginx alone.
local Nginx = require("spec.support.nginx")
local cheetah = require("synapsys.cheetah")
local json = require("synapsys.json")
local measure = require("bench.measure")
local native = require("synapsys.native")
local system = require("spec.support.system")

local function client_row(nginx, what, payload, count, streams)
  local url = nginx.url .. "/returns"
  local path = system.write(
    nginx.folder .. "/message.json",
    json.encode({
      message_id = native.random_id() .. "-1000",
      timestamp_ms = native.wall_ms(),
      client_id = "shop",
      instance_id = native.random_id(),
      stream_key = "shop/1",
      kind = "progress",
      refers_to = { command_id = "cmd" },
      seq = 1000,
      payload = payload,
    })
  )
  return measure.compare(what .. ", against a bare libcurl loop", "a second", function()
    return count / system.shell(("build/bench/floor %s %s %d 0"):format(url, path, count))
  end, function()
    local client = cheetah.client({ url = url, token = "bench", client_id = "shop" })
    local began = native.now()
    for stream = 1, streams do
      local reply = client:command("cmd", "shop/" .. stream)
      for _ = 1, count / streams do
        assert(reply:progress(payload))
      end
    end
    assert(client:close("1m"))
    assert(client:status().delivered == count)
    return count / (native.now() - began)
  end)
end

return function()
  local nginx =
    Nginx.start({ server = "keepalive_requests 1000000; location / { return 202 '{}'; }" })
  local small, large = { done = 3, total = 10 }, { text = ("日本語の"):rep(1400) }
  local rows = {
    client_row(nginx, "The client's messages, on one stream", small, 6000, 1),
    client_row(nginx, "The client's messages, on four streams", small, 6000, 4),
    client_row(nginx, "The client's messages of 16 KB", large, 900, 1),
  }
  nginx:close()
  rows[1].at_least = 0.8
  return rows
end
