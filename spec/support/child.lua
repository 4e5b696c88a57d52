-- A program that a spec starts, watches and ends by its process id.
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local Child = {}
Child.__index = Child

-- `words` is the command line. `options.env` adds variables; `options.cwd` is where it runs.
function Child.start(words, options)
  options = options or {}
  local folder = system.temp_folder()
  local line = { "exec env --default-signal" }
  for name, value in pairs(options.env or {}) do
    line[#line + 1] = system.quote(name .. "=" .. value)
  end
  for _, word in ipairs(words) do
    line[#line + 1] = system.quote(word)
  end
  local script = ([[
    cd DIR
    (cd CWD && LINE) </dev/null >out 2>err &
    echo $! >pid.new && mv pid.new pid
    wait $!
    echo $? >status.new && mv status.new status
  ]]):gsub("%u%u%u+", {
    DIR = system.quote(folder),
    CWD = system.quote(options.cwd or system.root),
    LINE = table.concat(line, " "),
  })
  os.execute("sh -c " .. system.quote(script) .. " </dev/null >/dev/null 2>&1 &")
  local pid = wait.till("the child's process id", function()
    return tonumber(system.read(folder .. "/pid") or "")
  end)
  return setmetatable({ pid = pid, folder = folder }, Child)
end

-- Runs Lua source on the VM under test.
function Child.lua(source, options)
  return Child.start({ system.lua, "-e", source }, options)
end

function Child:stdout()
  return system.read(self.folder .. "/out") or ""
end

function Child:stderr()
  return system.read(self.folder .. "/err") or ""
end

local NEWS = {
  "worker '[^\n]*' started with ",
  "worker '[^\n]*' has shut down",
  "'[^\n]*' started as run ",
  "'[^\n]*' finished after ",
  "'[^\n]*' was ended by a %a+ after ",
}

-- A log without the lines that a healthy worker writes.
function Child.without_news(text)
  for _, news in ipairs(NEWS) do
    text = text:gsub("%l* ?%[Synapsys%] " .. news .. "[^\n]*\n", "")
  end
  return text
end

function Child:complaints()
  return Child.without_news(self:stderr())
end

-- The exit status, 128 plus the signal if one ended it, or nil while it runs.
function Child:status()
  return tonumber(system.read(self.folder .. "/status") or "")
end

function Child:signal(name)
  if not self.closed and not self:status() then
    system.shell(("kill -s %s %d"):format(name, self.pid))
  end
end

function Child:wait(seconds)
  return wait.till("the child to exit", function()
    return self:status()
  end, seconds)
end

-- Waits for a Lua pattern on either stream, and returns its first capture.
function Child:prints(pattern, seconds)
  return wait.till("the child to print " .. pattern, function()
    local ended = self:status()
    local output = self:stdout() .. self:stderr()
    local found = output:match(pattern)
    assert(found or not ended, "the child exited without printing " .. pattern .. ":\n" .. output)
    return found
  end, seconds)
end

function Child:close()
  if not self.closed then
    self:signal("KILL")
    self:wait()
    self.closed = true
    system.remove(self.folder)
  end
end

return Child
