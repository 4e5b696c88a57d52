-- An nginx that answers the benchmark's requests, and plays a Core that starts one body.
local Nginx = require("spec.support.nginx")
local certificates = require("spec.faults.support.certificates")
local synapsys = require("synapsys")
local system = require("spec.support.system")

local SERVER = [[
  listen 127.0.0.1:%d ssl;
  ssl_certificate %s;
  ssl_certificate_key %s;
  keepalive_requests 100000000;
  sendfile on;
  location = /small { return 200 '{"id":17,"name":"a small reply"}'; }
  location /files/ { alias @FOLDER@/; }
  location / {
    return 200
      '{"processes":[{"name":"bench","desiredState":"running","desiredToken":1,"runId":1}]}';
  }
]]

local Site = {}
Site.__index = Site

function Site.start()
  local keys, port = certificates.generate(), system.free_port()
  local nginx =
    Nginx.start({ server = SERVER:format(port, keys.private.certificate, keys.private.key) })
  return setmetatable({
    nginx = nginx,
    keys = keys,
    folder = nginx.folder,
    ca_file = keys.private_ca.certificate,
    http = nginx.url,
    https = "https://127.0.0.1:" .. port,
  }, Site)
end

-- The URL of a new file of that size, which takes no room.
function Site:file(mebibytes)
  system.shell(("truncate -s %dM %s/%d"):format(mebibytes, system.quote(self.folder), mebibytes))
  return self.http .. "/files/" .. mebibytes
end

-- Calls the function as a body under `worker:run()`, as a worker program would.
function Site:run(fn)
  local worker = synapsys.new({
    core_url = self.http,
    core_token = "syn_unused",
    worker_name = "bench",
    log_level = "warn",
  })
  local finished
  worker:progressive("bench", function(ctx)
    ctx:defer(function()
      worker:shutdown()
    end)
    fn(ctx)
    finished = true
  end)
  worker:run()
  self.nginx:close()
  system.remove(self.keys.folder)
  assert(finished, "the benchmark's body failed")
end

return Site
