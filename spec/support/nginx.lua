-- A real nginx with the Lua module, on a free loopback port.
-- Needs `.ci/need nginx vms` and `make sdk LUA=luajit`.
local Child = require("spec.support.child")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local USR = system.root .. "/build/tools/nginx/usr"

local CONFIG = [[
load_module @USR@/lib/nginx/modules/ndk_http_module.so;
load_module @USR@/lib/nginx/modules/ngx_http_lua_module.so;
@USER@
daemon off;
pid nginx.pid;
error_log error.log @LOG_LEVEL@;
worker_processes @WORKERS@;
@MAIN@
events { worker_connections 1024; }
http {
  access_log off;
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  lua_package_path
    "@ROOT@/lua/?.lua;@ROOT@/lua/?/init.lua;@ROOT@/?.lua;@USR@/share/lua/5.1/?.lua;;";
  lua_package_cpath "@ROOT@/build/luajit/?.so;;";
  @HTTP@
  server {
    listen 127.0.0.1:@PORT@;
    location = /spec-ready { return 204; }
    @SERVER@
  }
}
]]

local Nginx = {}
Nginx.__index = Nginx

local function words_of(command)
  local words = {}
  for word in system.shell(command):gmatch("%S+") do
    words[#words + 1] = word
  end
  return words
end

local function write_config(self)
  local options, main = self.options, { self.options.main }
  for name in pairs(options.env or {}) do
    main[#main + 1] = "env " .. name .. ";"
  end
  local sections = {
    MAIN = table.concat(main, "\n"),
    HTTP = options.http or "",
    SERVER = options.server or "",
  }
  local text = CONFIG:gsub("@([%u_]+)@", sections):gsub("@([%u_]+)@", {
    USR = USR,
    -- Started by root, workers would become nobody, who cannot read the checkout.
    USER = words_of("id -u")[1] == "0" and "user " .. (options.user or "root") .. ";" or "",
    LOG_LEVEL = options.log_level or "warn",
    WORKERS = options.workers or 1,
    ROOT = system.root,
    FOLDER = self.folder,
    PORT = self.port,
  })
  system.write(self.folder .. "/nginx.conf", text)
end

local function launch(self)
  local luajit = system.shell("dirname " .. system.quote(USR) .. "/lib/*/libluajit*")
  local env = {
    LD_LIBRARY_PATH = luajit:match("[^\n]+"),
    -- The spec's own paths lead to modules built for another VM.
    LUA_PATH = ";;",
    LUA_CPATH = ";;",
  }
  for name, value in pairs(self.options.env or {}) do
    env[name] = value
  end
  local words = { USR .. "/sbin/nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "error.log" }
  self.child = Child.start(self.options.wrap and self.options.wrap(words) or words, { env = env })
  self.pid = self.child.pid
  wait.till("nginx to answer", function()
    if self.child:status() then
      error("nginx exited:\n" .. self.child:stderr() .. self:error_log())
    end
    return system.is_listening(self.port) and self:get("/spec-ready") == 204
  end)
end

-- Starts nginx and waits until it answers. All options may be left out:
--   main, http, server  configuration text for those blocks, in which @PORT@, @FOLDER@ (a scratch
--                       folder, and the prefix) and @ROOT@ (the checkout) are filled in
--   env                 variables, which the workers see too
--   workers (1), port (a free one), log_level ("warn")
--   user                the workers' user and group, if root starts nginx ("root")
--   wrap                a function that may change the command line
-- The result has the fields `port`, `url`, `pid` and `folder`.
function Nginx.start(options)
  local self = setmetatable({ options = {}, folder = system.temp_folder() }, Nginx)
  for name, value in pairs(options or {}) do
    self.options[name] = value
  end
  self.port = self.options.port or system.free_port()
  self.url = "http://127.0.0.1:" .. self.port
  write_config(self)
  local started, problem = pcall(launch, self)
  if not started then
    self:close()
    error(problem, 2)
  end
  return self
end

-- Returns the status and the body, or nil and what went wrong.
function Nginx:get(path)
  local body, status = require("socket.http").request(self.url .. path)
  if not body then
    return nil, status
  end
  return status, body
end

-- Includes old workers that are still shutting down.
function Nginx:worker_pids()
  local pids = {}
  if not self.child:status() then
    for index, word in ipairs(words_of("pgrep -P " .. self.pid)) do
      pids[index] = tonumber(word)
    end
  end
  return pids
end

function Nginx:error_log()
  return system.read(self.folder .. "/error.log") or ""
end

-- Signals the master: "QUIT" stops gracefully, "TERM" at once.
function Nginx:signal(name)
  self.child:signal(name)
end

-- Waits for the master to exit, and returns its status.
function Nginx:wait(seconds)
  return self.child:wait(seconds)
end

-- Reloads, with `changes` laid over the options, and waits until the new workers exist.
function Nginx:reload(changes)
  for name, value in pairs(changes or {}) do
    self.options[name] = value
  end
  write_config(self)
  local old = {}
  for _, pid in ipairs(self:worker_pids()) do
    old[pid] = true
  end
  self:signal("HUP")
  wait.till("nginx to start new workers", function()
    local fresh = 0
    for _, pid in ipairs(self:worker_pids()) do
      fresh = fresh + (old[pid] and 0 or 1)
    end
    return fresh >= (self.options.workers or 1)
  end)
end

-- SIGKILL for the master and every worker.
function Nginx:kill()
  self:signal("STOP") -- or it would replace the workers
  for _, pid in ipairs(self:worker_pids()) do
    system.shell("kill -s KILL " .. pid)
  end
  self:signal("KILL")
  self:wait()
end

-- Starts again on the same port and folder, after a kill if it still runs.
function Nginx:restart()
  self:kill()
  self.child:close()
  wait.till("the old workers to release the port", function()
    return not system.is_listening(self.port)
  end)
  launch(self)
end

function Nginx:close()
  if not self.closed then
    self.closed = true
    if self.child then
      self:kill()
      self.child:close()
    end
    system.remove(self.folder)
  end
end

return Nginx
