local Machine = require("spec.packaging.machine")
local system = require("spec.support.system")

-- The rock of each module that is not the SDK's own, or false for those that come with nginx.
local ROCK_OF = { argparse = "argparse", DBI = "luadbi-sqlite3", ngx = false, resty = false }

describe("a release", function()
  local machine
  local luarocks = Machine.luarocks("5.4", "tree")

  Machine.for_each_spec(function(...)
    machine = ...
  end)

  local function dist(arguments)
    return "make -s -C checkout dist DIST=$HOME " .. arguments
  end

  it("packs and installs from a git tag, and knows its version", function()
    machine:run([[
      cd checkout; git init -q; git config user.name spec; git config user.email spec
      git add .; git commit -qm release; git tag v1.2.0
      git rm -qr lua/synapsys/runtime; git commit -qm "what the release must not see"
    ]])
    machine:run(dist("VERSION=1.2.0 URL=git+file://$HOME/checkout"))
    machine:run(luarocks .. "install CFLAGS=-O0 synapsys-1.2.0-1.rockspec")
    assert.equal("1.2.0", machine:version_in("tree"))

    machine:run(luarocks .. "pack synapsys-server-1.2.0-1.rockspec; rm -rf checkout")
    local install = luarocks .. "install CFLAGS=-O0 synapsys-server-1.2.0-1.src.rock"
    assert.matches("Could not satisfy dependency argparse", machine:fails(install))
    system.write(
      machine.folder .. "/.luarocks/config-5.4.lua",
      'rocks_provided = { argparse = "0.7.1-1", ["luadbi-sqlite3"] = "0.7.2-1" }'
    )
    machine:run(install)
    machine:serves_the_example("tree")
  end)

  it("installs from its archive, which knows its version too", function()
    machine:run(dist("VERSION=2.0 URL=file://$HOME/synapsys-2.0.tar.gz") .. "; rm -r checkout")
    machine:run(luarocks .. "install CFLAGS=-O0 synapsys-2.0-1.rockspec")
    machine:runs_the_example("5.4", "tree")
    local init = machine:run("tar -xOf synapsys-2.0.tar.gz synapsys-2.0/lua/synapsys/init.lua")
    assert.matches('\nsynapsys.VERSION = "2.0"\n', init, 1, true)
  end)

  it("declares the rock of each module that the server requires", function()
    machine:run(dist("VERSION=1.0 URL='https://example.com/a&b|c/v1.0.zip'"))
    local path, rockspec = machine.folder .. "/synapsys-server-1.0-1.rockspec", {}
    machine:run("luarocks lint " .. path)
    assert(loadfile(path, "t", rockspec))()
    assert.same({ url = "https://example.com/a&b|c/v1.0.zip" }, rockspec.source)

    local declared, needed = {}, { lua = true, synapsys = true }
    for _, dependency in ipairs(rockspec.dependencies) do
      declared[dependency:match("%S+")] = true
    end
    local source =
      system.shell("cat $(find lua/synapsys/server lua/synapsys/cheetah -name '*.lua')")
    for name in source:gmatch('require[(,] ?"([%w_]+)') do
      if name ~= "synapsys" and ROCK_OF[name] ~= false then
        needed[assert(ROCK_OF[name], "which rock has " .. name .. "?")] = true
      end
    end
    assert.same(needed, declared)
  end)

  it("refuses a version or a source that LuaRocks could not use", function()
    for arguments, problem in pairs({
      ["VERSION=1.2.0"] = "needs its source",
      ["URL=git+https://example.com/s.git"] = "VERSION must be numbers and dots",
      ["VERSION=v1.2 URL=git+https://example.com/s.git"] = "not 'v1.2'",
      ["VERSION=1.2 URL=https://example.com/s.git"] = "must begin with git+",
      ["VERSION=1.2 URL=git+https://example.com/s.git TAG='a\"b'"] = "cannot hold",
    }) do
      assert.matches(problem, machine:fails(dist(arguments)), 1, true)
    end
    assert.equal("", machine:run("find . -maxdepth 1 -name 'synapsys*'"))
  end)
end)
