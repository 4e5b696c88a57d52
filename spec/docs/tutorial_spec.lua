-- Follows docs/tutorial.md as a reader would: saves each file, and types each command.
local Child = require("spec.support.child")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local DEV = "synapsys dev "

-- Ports, ids and times differ on each occasion, and the two streams keep no order between them.
local function comparable(output)
  local lines = {}
  for line in output:gmatch("[^\n]+") do
    lines[#lines + 1] =
      line:gsub("^%d%d%d%d%d+$", "ID"):gsub(" after [%d.]+s$", " after TIME"):gsub(":%d+$", ":PORT")
  end
  table.sort(lines)
  return table.concat(lines, "\n")
end

describe("the tutorial", function()
  local folder, port, dev

  local function install(name, command)
    system.write(folder .. "/bin/" .. name, "#!/bin/sh\nexec " .. command .. "\n")
    system.shell("chmod +x " .. system.quote(folder .. "/bin/" .. name))
  end

  local function in_folder(command)
    return ("cd %s && PATH=$PWD/bin:$PATH && %s"):format(system.quote(folder), command)
  end

  local function press_ctrl_c()
    dev:signal("INT")
    assert.equal(0, dev:wait(), dev:stderr())
    dev:close()
    dev = nil
  end

  local function save(source)
    local name = source:match("^%-%- (%S+)\n")
    if not name then
      name = assert(source:match("^%-%- add to (%S+), above its last line\n"), source)
      local above, last = system.read(folder .. "/" .. name):match("^(.*\n)(.+)$")
      source = above .. source .. last
    end
    system.write(folder .. "/" .. name, source)
  end

  local function start_dev(command, expected)
    if dev then
      press_ctrl_c()
    end
    dev = Child.start({ "sh", "-c", in_folder("exec " .. command) })
    local greeting = dev:prints("Console: %S+\n")
    assert(expected == "" or comparable(expected) == comparable(greeting), greeting)
    local output, status = system.shell(in_folder("synapsys ps --wait 20s"))
    assert.equal(0, status, output)
  end

  local function type_in(command, expected)
    local output, status
    -- A reader is slower than a beat, so a command that only looks may look again.
    local only_looks = command:find("^synapsys logs ")
    pcall(wait.till, command, function()
      output, status = system.shell(in_folder(command))
      return not only_looks or comparable(output) == comparable(expected)
    end)
    assert.equal(comparable(expected), comparable(output), command)
    assert.equal(0, status, command)
  end

  before_each(function()
    folder, port = system.temp_folder(), system.free_port()
    local lua = system.quote(system.shell("command -v " .. system.lua):match("[^\n]+"))
    local synapsys = system.quote(system.root .. "/bin/synapsys")
    system.shell("mkdir " .. system.quote(folder .. "/bin"))
    install("lua5.4", lua .. ' "$@"')
    install("synapsys", ('%s %s "$@" --port %d'):format(lua, synapsys, port))
  end)
  after_each(function()
    if dev then
      dev:close()
    end
    system.remove(folder)
  end)

  it("does what it says, from its first line to its last", function()
    local commands = 0
    for language, block in system.read("docs/tutorial.md"):gmatch("```(%l+)\n(.-)```") do
      if language == "lua" then
        save(block)
      else
        assert.equal("console", language)
        for command, expected in block:gmatch("%$ ([^\n]+)\n([^$]*)") do
          local act = command:sub(1, #DEV) == DEV and start_dev or type_in
          act(command, expected)
          commands = commands + 1
        end
      end
    end
    press_ctrl_c()
    assert.is_true(commands >= 10)
  end)
end)
