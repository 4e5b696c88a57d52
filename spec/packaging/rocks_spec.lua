local Machine = require("spec.packaging.machine")

local SERVER_ROCKSPEC = "rockspec/server/synapsys-server-scm-1.rockspec"

describe("the rocks of a checkout", function()
  local machine

  Machine.for_each_spec(function(...)
    machine = ...
  end)

  for version in pairs(Machine.VMS) do
    it("build for Lua " .. version .. " with no flag for any library", function()
      local make = "cd checkout; " .. Machine.luarocks(version, "tree") .. "make "
      machine:run(make)
      assert.equal("", machine:run("find tree -path '*synapsys/server*' -o -name 'node*'"))
      machine:runs_the_example(version, "tree")
      machine:run(make .. SERVER_ROCKSPEC)
      machine:serves_the_example("tree")
    end)
  end

  it("become source rocks that install away from it", function()
    machine:run("make -C checkout dist; mv checkout/build/dist/*.src.rock .; rm -r checkout")
    local install = Machine.luarocks("5.4", "tree") .. "install CFLAGS=-O0 "
    machine:run(install .. "synapsys-scm-1.src.rock")
    machine:run(install .. "synapsys-server-scm-1.src.rock")
    machine:serves_the_example("tree")
  end)
end)
