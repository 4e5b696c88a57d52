-- A user's machine: a folder with a fresh copy of the checkout, in which commands run with nothing
-- of this checkout, or of the surrounding make, to help them.
local Child = require("spec.support.child")
local LocalCore = require("spec.support.local_core")
local assert = require("luassert")
local client = require("spec.support.http_client")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local Machine = {}
Machine.__index = Machine

local LUA_55 = system.root .. "/build/tools/lua5.5/bin/"
local EXAMPLE = "cd empty; CHECKSUM_FOLDER=../data exec %s ../worker.lua"

Machine.VMS = { ["5.5"] = LUA_55 .. "lua", ["5.4"] = "lua5.4", ["5.1"] = "luajit" }

function Machine.new()
  local self = setmetatable({ folder = system.temp_folder(), started = {} }, Machine)
  local root = system.quote(system.root)
  self:run("mkdir checkout empty data no_rocks .luarocks; printf Wikipedia >data/word")
  self:run("tar -c -C " .. root .. " --exclude ./build --exclude ./.git . | tar -x -C checkout")
  self:run("cp checkout/examples/worker.lua .")
  -- Left alone, LuaRocks takes 5.1 to mean plain Lua 5.1.
  self:run("echo 'lua_interpreter = \"luajit\"' >.luarocks/config-5.1.lua")
  return self
end

-- The command runs in the folder, which is also its HOME.
function Machine:start(command)
  local words = { "env", "-i", "PATH=" .. os.getenv("PATH"), "HOME=" .. self.folder }
  for _, word in ipairs({ "MAKEFLAGS=-s", "sh", "-ec", command }) do
    words[#words + 1] = word
  end
  self.started[#self.started + 1] = Child.start(words, { cwd = self.folder })
  return self.started[#self.started]
end

function Machine:run(command)
  local child = self:start(command)
  assert.equal(0, child:wait(600), command .. "\n" .. child:stdout() .. child:stderr())
  return child:stdout()
end

-- Returns what it wrote to stderr.
function Machine:fails(command)
  local child = self:start(command)
  assert.not_equal(0, child:wait(600), command)
  return child:stderr()
end

-- The start of a command line. Its only server is an empty folder.
function Machine.luarocks(version, tree)
  local program = version == "5.5" and LUA_55 .. "luarocks" or "luarocks"
  local line = "%s --lua-version=%s --tree=$HOME/%s --only-server=$HOME/no_rocks "
  return line:format(program, version, tree)
end

-- A command that puts a tree or a prefix on Lua's paths.
function Machine.paths(version, tree)
  local exports = 'export LUA_PATH="@/share/lua/#/?.lua;@/share/lua/#/?/init.lua;;" '
    .. 'LUA_CPATH="@/lib/lua/#/?.so;;"; '
  return (exports:gsub("[@#]", { ["@"] = "$HOME/" .. tree, ["#"] = version }))
end

function Machine:version_in(tree)
  local ask = "lua5.4 -e 'io.write(require(\"synapsys\").VERSION)'"
  return self:run(Machine.paths("5.4", tree) .. ask)
end

-- Starts a local Core. Also returns a command that points workers at it.
function Machine:core()
  local core = LocalCore.new()
  self.started[#self.started + 1] = core
  local exports =
    "export SYNAPSYS_CORE_URL=%s SYNAPSYS_CORE_TOKEN=%s SYNAPSYS_HEARTBEAT_INTERVAL=1s; "
  return core, exports:format(core.url, core.token)
end

-- Runs the process, expects it to begin with that line, and ends the worker.
function Machine.completes(core, worker, name, line)
  function core.meanwhile()
    assert.is_nil(worker:status(), worker:stderr())
  end
  local run_id = core:start(name)
  core:reaches(name, "idle")
  local first = wait.till("the line of " .. name, function()
    return core:messages(run_id)[1]
  end)
  assert.equal(line, first)
  worker:signal("TERM")
  assert.equal(0, worker:wait())
end

function Machine:runs_the_example(version, tree)
  local core, settings = self:core()
  local command = Machine.paths(version, tree) .. settings .. EXAMPLE:format(Machine.VMS[version])
  Machine.completes(core, self:start(command), "checksum", "11e60398  word")
end

function Machine:serves_the_example(tree, prelude)
  local command = EXAMPLE:format("../" .. tree .. "/bin/synapsys dev --port 0")
  local dev = self:start((prelude or "") .. command)
  local core = LocalCore.at(dev:prints("Console: (%S+)\n"))
  local _, page = client.request("GET", core.url .. "/")
  assert.equal(200, (client.request("GET", core.url .. page:match('src="([^"]+%.js)"'))))
  Machine.completes(core, dev, "checksum", "11e60398  word")
end

function Machine:close()
  while self.started[1] do
    table.remove(self.started):close()
  end
  system.remove(self.folder)
end

-- In a `describe`: gives `take` a new machine before each spec, and closes it afterwards.
function Machine.for_each_spec(take)
  local busted, machine = require("busted"), nil
  busted.before_each(function()
    machine = Machine.new()
    take(machine)
  end)
  busted.after_each(function()
    machine:close()
  end)
end

return Machine
