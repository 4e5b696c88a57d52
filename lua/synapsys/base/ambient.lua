--- What must be known of the surrounding program even where no adapter is in use. Only nginx needs
--- any: it forks after loading, hides the environment, and serves many callers on one thread.
local native = require("synapsys.native")

local ambient = {}

local SHORTEST_SLEEP = 0.001 -- anything less does not let nginx's event loop run

local PHASES_THAT_YIELD = {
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

---@return table?
local function nginx()
  return rawget(_G, "ngx")
end

--- Whether `pause` would let other code run.
---@return boolean
function ambient.can_yield()
  local ngx = nginx()
  return ngx ~= nil and PHASES_THAT_YIELD[ngx.get_phase()] == true and native.can_yield()
end

--- Sleeps, and blocks the program only if it must.
---@param seconds number
function ambient.pause(seconds)
  if ambient.can_yield() then
    ngx.sleep(math.max(seconds, SHORTEST_SLEEP))
  else
    native.sleep(seconds)
  end
end

--- Lets nginx serve the other connections that are ready now. A semaphore wakes its waiter at the
--- end of the event loop's pass, where a sleep would add a millisecond.
function ambient.stand_back()
  if ambient.can_yield() then
    local signal = assert(require("ngx.semaphore").new())
    local waiter = ngx.thread.spawn(signal.wait, signal, 1)
    signal:post()
    ngx.thread.wait(waiter)
  end
end

--- Whether this is nginx's master, which will fork and may run as another user than its workers.
---@return boolean
function ambient.is_before_fork()
  local ngx = nginx()
  return ngx ~= nil and ngx.get_phase() == "init"
end

--- Why a worker cannot be started from here, to follow the name of the method that was called.
---@return string?
function ambient.bar_to_starting()
  if ambient.is_before_fork() then
    return "was called in init_by_lua, whose threads do not survive nginx's fork; call "
      .. 'require("synapsys.host.openresty").attach(worker) in init_worker_by_lua instead'
  end
end

--- What else it takes for a variable to reach Lua here.
---@param variable string
---@return string?
function ambient.variable_advice(variable)
  return nginx() and "add `env " .. variable .. ";` at the top level of nginx.conf"
end

return ambient
