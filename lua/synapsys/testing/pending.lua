--- What `synapsys.testing` puts in place of the I/O thread. Requests go to the spec's function,
--- and descriptors are real.
local errors = require("synapsys.base.errors")
local native = require("synapsys.native")

---@class synapsys.testing.Watch: synapsys.Wait
---@field descriptor integer
---@field mode "r"|"w"
---@field patient_until number real time
---@field is_child? boolean

---@class synapsys.testing.Pending
---@field spawner synapsys.Spawner
---@field private answer? function
---@field private watches synapsys.testing.Watch[]
local Pending = {}
Pending.__index = Pending

-- Fake time is instant and a real peer is not, so time stands still this long for each answer.
local REAL_PATIENCE, REAL_PAUSE = 0.25, 0.0005

local SHOWN = "url method headers body body_file to_file timeout max_bytes redirects ca_file"

---@param answer? function
---@param spawner synapsys.Spawner
---@return synapsys.testing.Pending
function Pending.new(answer, spawner)
  return setmetatable({ answer = answer, spawner = spawner, watches = {} }, Pending)
end

---@param descriptor integer
---@param mode "r"|"w"
---@return synapsys.Wait
function Pending:watch(descriptor, mode)
  local watch =
    { descriptor = descriptor, mode = mode, patient_until = native.now() + REAL_PATIENCE }
  table.insert(self.watches, watch)
  return watch
end

---@param descriptor integer
---@return synapsys.Wait
function Pending:watch_child(descriptor)
  local watch = { descriptor = descriptor, mode = "r", patient_until = 0, is_child = true }
  table.insert(self.watches, watch)
  return watch
end

---@param wait synapsys.Wait
function Pending:cancel(wait)
  for index, watch in ipairs(self.watches) do
    if watch == wait then
      table.remove(self.watches, index)
    end
  end
end

--- Ends the watches whose descriptors are ready, and says whether there were any.
---@param patiently boolean whether to give each real peer its time
---@return boolean
function Pending:collect(patiently)
  while true do
    local any_over, last_moment = false, 0
    for _, watch in ipairs(self.watches) do
      local ready = native.is_ready(watch.descriptor, watch.mode, 0)
      if ready ~= false and not watch.over then
        any_over, watch.over, watch.problem = true, true, ready == nil and "closed" or nil
        watch.on_over()
      end
      last_moment = math.max(last_moment, watch.patient_until)
    end
    if any_over or not patiently or native.now() >= last_moment then
      return any_over
    end
    native.sleep(REAL_PAUSE)
  end
end

---@return boolean
function Pending:has_child()
  for _, watch in ipairs(self.watches) do
    if watch.is_child then
      return true
    end
  end
  return false
end

--- The fake time to go on to: `moment`, at once; but beside a real child it passes no faster than
--- real time, and only until a watch ends.
---@param now number
---@param moment number
---@return number
function Pending:pace(now, moment)
  local began = native.now()
  for _, watch in ipairs(self.watches) do
    while watch.is_child and not watch.over and native.now() - began < moment - now do
      native.is_ready(watch.descriptor, "r", REAL_PAUSE)
      if self:collect(false) then
        return math.min(now + native.now() - began, moment)
      end
    end
  end
  return moment
end

---@param path string
---@param text string
---@return string? problem
local function save(path, text)
  local file, problem = io.open(path, "wb")
  if file then
    problem = select(2, file:write(text)) or select(2, file:close())
  end
  return problem
end

---@param spec table
---@return synapsys.Wait
function Pending:request(spec)
  if not self.answer then
    errors.misuse("there is no network in synapsys.testing; pass the option request")
  end
  local shown = {}
  for name in SHOWN:gmatch("%S+") do
    shown[name] = spec[name]
  end
  local given, problem = self.answer(shown)
  if not given then
    return { over = true, problem = problem }
  end
  local response = { status = given.status or 200, headers = {}, body = given.body or "" }
  for name, value in pairs(given.headers or {}) do
    response.headers[name:lower()] = value
  end
  if spec.to_file and response.status >= 200 and response.status < 300 then
    problem, response.body = save(spec.to_file, response.body), ""
  end
  return { over = true, result = not problem and response or nil, problem = problem }
end

return Pending
