-- What csrc/os/ does differently on each back end, and no other spec of `make test` reaches.
local Child = require("spec.support.child")
local native = require("synapsys.native")
local system = require("spec.support.system")

describe("the system layer", function()
  local folder, child

  before_each(function()
    folder, child = system.temp_folder(), nil
  end)

  after_each(function()
    if child then
      child:close()
    end
    system.remove(folder)
  end)

  it("gives each numbered lock of a file to one holder, even within a process", function()
    local path = folder .. "/lock"
    local first = assert(native.try_lock(path, 1))
    assert.is_false(native.try_lock(path, 1))
    assert.is_false(native.try_lock(path, 1), "a failed try has released it")
    assert(native.try_lock(path, 0x1fffffff)):release()
    first:release()
    assert(native.try_lock(path, 1)):release()

    local lock, problem = native.try_lock(folder .. "/absent/lock", 1)
    assert.is_nil(lock)
    assert.matches("absent/lock: No such file", problem)
  end)

  it("releases a lock whose holder is killed", function()
    local path = folder .. "/lock"
    child = Child.lua(([[
      local native = require("synapsys.native")
      local lock = assert(native.try_lock(%q, 7))
      io.stderr:write("held\n")
      native.sleep(3600)
      lock:release()
    ]]):format(path))
    child:prints("held")
    assert.is_false(native.try_lock(path, 7))
    child:close()
    assert(native.try_lock(path, 7)):release()
  end)

  it("keeps the modules loaded after Lua has closed, unlike others #unsanitized", function()
    local source = 'require("lfs") require("synapsys.native") require("synapsys.server.native")'
    child = Child.lua(source, { env = { LD_DEBUG = "files" } })
    assert.equal(0, child:wait())
    assert.matches("lfs%.so [^\n]*destroying link map", child:stderr())
    assert.is_nil(child:stderr():match("native%.so [^\n]*destroying link map"))
  end)
end)
