--- A LuaSocket or LuaSec stream whose waits give way. The real one never blocks: each call is
--- tried, and tried again when its descriptor is ready.
local current = require("synapsys.runtime.current")
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")
local poll = require("synapsys.runtime.poll")

---@class synapsys.Socket
---@field package _real any
---@field package _limits { b: number, t: number } as `gettimeout` gives them
---@field package _held string what a cancelled `receive` had already read
local Socket = {}

local NEVER = math.huge

-- Where Lua cannot yield, a wait looks for a cancellation this often.
local BLOCKING_SLICE = 0.05

--- Every other method is the real object's.
---@param self synapsys.Socket
---@param key any
---@return any
local function index(self, key)
  local member = Socket[key] or self._real[key]
  if Socket[key] or type(member) ~= "function" then
    return member
  end
  return function(_, ...)
    return member(self._real, ...)
  end
end

local class = {
  __index = index,
  __tostring = function(self)
    return tostring(self._real)
  end,
}

---@param real any
---@return any
local function wrap(real)
  if getmetatable(real) == class then
    return real
  end
  local is_object = type(real) == "userdata" or type(real) == "table"
  if not (is_object and real.getfd and real.settimeout and real.receive) or real.sendto then
    errors.misuse(
      "ctx:socket takes a LuaSocket or LuaSec stream, such as socket.tcp(); for UDP use ctx:poll"
    )
  end
  local limits = { b = -1, t = -1 }
  if real.gettimeout then
    limits.b, limits.t = real:gettimeout()
  end
  real:settimeout(0)
  return setmetatable({ _real = real, _limits = limits, _held = "" }, class)
end

--- Starts a call, which is a cancellation point. LuaSocket counts both its limits from here.
---@param self synapsys.Socket
---@return synapsys.Task|false|nil task
---@return number deadline
local function begin(self)
  local task, limits = current.find(), self._limits
  if task then
    task:checkpoint()
  end
  if limits.b < 0 and limits.t < 0 then
    return task, NEVER
  end
  local seconds = math.min(limits.b < 0 and NEVER or limits.b, limits.t < 0 and NEVER or limits.t)
  return task, (task and task:can_wait() and task.run.scheduler.now or native.now)() + seconds
end

--- Waits if that is what the problem calls for. False if the call should end with the problem.
---@param self synapsys.Socket
---@param task synapsys.Task|false|nil
---@param deadline number
---@param problem string?
---@param usual "r"|"w" TLS may need to write in order to read, and the other way round
---@return boolean
local function waited(self, task, deadline, problem, usual)
  local mode = problem == "timeout" and usual
    or problem == "wantread" and "r"
    or problem == "wantwrite" and "w"
  local descriptor = mode and self._real:getfd() or -1
  if not mode or descriptor < 0 then
    return false
  elseif task and task:can_wait() then
    local seconds = deadline < NEVER and deadline - task.run.scheduler.now() or NEVER
    if seconds <= 0 then
      return false
    end
    local ready, why_not = poll.wait(task, descriptor, mode, seconds)
    return ready or why_not == "closed"
  end
  while native.now() < deadline do
    if native.is_ready(descriptor, mode, math.min(deadline - native.now(), BLOCKING_SLICE)) then
      return true
    elseif task then
      task:checkpoint()
    end
  end
  return false
end

---@param self synapsys.Socket
---@param method string
---@return any result
---@return string? problem
local function persist(self, method)
  local task, deadline = begin(self)
  while true do
    local result, problem = self._real[method](self._real)
    if result or not waited(self, task, deadline, problem, "r") then
      return result, problem
    end
  end
end

function Socket:dohandshake()
  local done, problem = persist(self, "dohandshake")
  if done then
    return done
  end
  return done, problem
end

function Socket:accept()
  local client, problem = persist(self, "accept")
  if client then
    return wrap(client)
  end
  return nil, problem
end

function Socket:send(data, first, last)
  local task, deadline = begin(self)
  while true do
    local sent, problem, reached = self._real:send(data, first, last)
    if sent or not waited(self, task, deadline, problem, "w") then
      return sent, problem, reached
    end
    first = reached + 1
  end
end

--- What is held, up to the end of what the pattern asks for, and whether that end was reached.
---@param self synapsys.Socket
---@param wanted integer|"l"|"a"
---@return string
---@return boolean
local function take_held(self, wanted)
  local held = self._held
  local last = wanted == "l" and held:find("\n", 1, true)
    or type(wanted) == "number" and wanted <= #held and wanted
  self._held = last and held:sub(last + 1) or ""
  held = last and held:sub(1, last) or held
  return wanted == "l" and held:gsub("[\r\n]", "") or held, last and true or false
end

--- Pieces are joined once, at the end: handing them back as the prefix would copy them each time.
---@param self synapsys.Socket
---@param pieces string[] gets what arrives
---@param pattern any
---@return string? problem
local function receive_rest(self, task, deadline, pieces, pattern)
  while true do
    local data, problem, partial = self._real:receive(pattern)
    pieces[#pieces + 1] = data or partial
    if data or not waited(self, task, deadline, problem, "r") then
      return problem
    end
    pattern = type(pattern) == "number" and pattern - #partial or pattern
  end
end

function Socket:receive(pattern, prefix)
  local task, deadline = begin(self)
  prefix = prefix and prefix .. "" or ""
  local size = tonumber(pattern)
  local wanted = size and math.max(size - #prefix, 0) or (pattern or "*l"):match("^%*?(.?)")
  local first, whole, problem = "", false, nil
  if self._held ~= "" then
    first, whole = take_held(self, wanted)
  end
  local pieces = { first }
  if not whole then
    local ok
    ok, problem =
      pcall(receive_rest, self, task, deadline, pieces, size and wanted - #first or pattern)
    if not ok then
      self._held = table.concat(pieces)
      error(problem, 0)
    end
  end
  local data = pieces[3] and table.concat(pieces) or first .. (pieces[2] or "")
  if problem and not (problem == "closed" and wanted == "a" and data ~= "") then
    return nil, problem, prefix .. data
  end
  return prefix .. data
end

---@param self synapsys.Socket
---@return integer? connected
---@return string? problem
local function connect_once(self, task, deadline, ...)
  local real = self._real
  local connected, problem = real:connect(...)
  if not connected and waited(self, task, deadline, problem, "w") then
    problem = real:getfd() < 0 and "closed" or real.getoption and real:getoption("error")
    connected = not problem and 1 or nil
  end
  return connected, problem
end

--- With no time to wait, LuaSocket tries only a name's first address, so the others are tried here.
function Socket:connect(host, port)
  local task, deadline = begin(self)
  local library = package.loaded.socket
  local is_unopened = port and library and self._real:getfd() < 0
  local addresses = is_unopened and library.dns.getaddrinfo(host) or { { addr = host } }
  local connected, problem
  for number, address in ipairs(addresses) do
    connected, problem = connect_once(self, task, deadline, address.addr, port)
    if connected then
      return connected
    elseif self._real:getfd() < 0 and problem == "closed" then
      break -- by another task
    elseif is_unopened and (problem ~= "timeout" or addresses[number + 1]) then
      self._real:close() -- one that has failed cannot try again
      self._real = library.tcp()
      self._real:settimeout(0)
    end
  end
  return nil, problem
end

Socket.setpeername = Socket.connect

function Socket:settimeout(seconds, mode)
  local which = (mode or "b"):sub(1, 1) == "b" and "b" or "t"
  self._limits[which] = seconds == nil and -1
    or tonumber(seconds)
    or errors.misuse("settimeout takes a number of seconds, or nil for no limit")
  return 1
end

function Socket:gettimeout()
  return self._limits.b, self._limits.t
end

function Socket:dirty()
  return self._held ~= "" or self._real:dirty()
end

return { wrap = wrap }
