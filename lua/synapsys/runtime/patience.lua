--- Waits for a condition in the politest way that the calling code allows.
local current = require("synapsys.runtime.current")
local native = require("synapsys.native")

local wait = {}

local FIRST_PAUSE, LONGEST_PAUSE = 0.0001, 0.01

local NGINX_PHASES_THAT_YIELD = {
  rewrite = true,
  server_rewrite = true,
  access = true,
  content = true,
  timer = true,
  preread = true,
  ssl_cert = true,
  ssl_client_hello = true,
  ssl_session_fetch = true,
}

---@return boolean
function wait.nginx_can_yield()
  return ngx ~= nil and NGINX_PHASES_THAT_YIELD[ngx.get_phase()] == true and native.can_yield()
end

---@param seconds number
local function pause(seconds)
  local task = current.find()
  if task and task:can_wait() then
    task.run.context:sleep(seconds)
  elseif wait.nginx_can_yield() then
    ngx.sleep(math.max(seconds, 0.001))
  else
    native.sleep(seconds)
  end
end

--- Returns the condition's first truthy result, or nil after the timeout. Inside a body this is a
--- cancellation point and siblings run; inside nginx other requests run; elsewhere it blocks.
---@generic T
---@param condition fun(): T
---@param seconds number
---@return T?
function wait.till(condition, seconds)
  local task = current.find()
  local now = task and task:can_wait() and task.run.supervisor.host.now or native.now
  local deadline, delay = now() + seconds, FIRST_PAUSE
  while true do
    local result = condition()
    local remaining = deadline - now()
    if result or remaining <= 0 then
      return result or nil
    end
    pause(math.min(delay, remaining))
    delay = math.min(delay * 1.5, LONGEST_PAUSE)
  end
end

return wait
