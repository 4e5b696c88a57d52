local Machine = require("spec.packaging.machine")
local system = require("spec.support.system")

-- First an error is raised through the SDK's C, as a longjmp or as an exception.
local SCRIPT = [[
  local encoded, problem = pcall(require("synapsys.native").is_utf8, {})
  assert(not encoded and problem:find("string expected"), problem)
  dofile("checkout/examples/c_host/game.lua")
]]

describe("the C example builds and runs", function()
  local machine

  setup(function()
    machine = Machine.new()
    system.write(machine.folder .. "/script.lua", SCRIPT)
    machine:run("make -C checkout install-static PREFIX=$HOME/old CFLAGS='-O1 -flto' VERSION=1.4.0")
    machine:run("mv old prefix; rm -r checkout/build")
  end)

  teardown(function()
    machine:close()
  end)

  local function runs(program)
    local core, settings = machine:core()
    local host = machine:start(settings .. "exec " .. program .. " script.lua")
    Machine.completes(core, host, "spawn_crowd", "the crowd is now 10000")
  end

  local function cmake(source, folder, flags)
    return ("cmake -S %s -B %s %s; cmake --build %s"):format(source, folder, flags, folder)
  end

  local function keeps_its_names_to_itself(library)
    local names = machine:run("nm -g --defined-only -j " .. library)
    for name in names:gmatch("[%w_.]+%f[\n]") do
      assert(name:find("^synapsys_") or name == "luaopen_synapsys_native", name)
    end
    assert.matches("synapsys_preload", names)
  end

  for compiler, lua in pairs({ ["cc -flto"] = "lua5.4", ["c++ -x c++"] = "lua5.4-c++" }) do
    it("with pkg-config and " .. lua .. ", from a prefix that has been moved", function()
      machine:run(([[
        export PKG_CONFIG_PATH=$HOME/prefix/lib/pkgconfig
        %s checkout/examples/c_host/main.c $(pkg-config --cflags --libs synapsys %s) -o host
      ]]):format(compiler, lua))
      runs("./host")
      keeps_its_names_to_itself("prefix/lib/libsynapsys.a")
    end)
  end

  it("with find_package, which checks the version", function()
    local prefix = "-DCMAKE_PREFIX_PATH=$HOME/prefix"
    machine:run(cmake("checkout/examples/c_host", "found", prefix .. " -DINSTALLED=ON"))
    runs("found/c_host")

    local function wanting(version)
      local project = "cmake_minimum_required(VERSION 3.16)\nproject(user C)\n"
      local find = ("find_package(synapsys %s REQUIRED)\n"):format(version)
      system.write(machine.folder .. "/empty/CMakeLists.txt", project .. find)
      return cmake("empty", "wanting", prefix)
    end
    machine:run(wanting("1.2"))
    assert.matches("version: 1.4.0", machine:fails(wanting("1.5")))
    assert.matches("version: 1.4.0", machine:fails(wanting("0.9")))
  end)

  it("with find_package, after CMake has installed it", function()
    machine:run(cmake("checkout", "library", "") .. "; cmake --install library --prefix by_cmake")
    local flags = "-DCMAKE_PREFIX_PATH=$HOME/by_cmake -DINSTALLED=ON"
    machine:run(cmake("checkout/examples/c_host", "found_again", flags))
    runs("found_again/c_host")
  end)

  it("with add_subdirectory, on Lua 5.5, in a project that optimises as it links", function()
    local flags = ([[-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON -DCMAKE_C_FLAGS=-flto \
      -DLUA_INCLUDE_DIR=@/include -DLUA_LIBRARY=@/lib/liblua.so]]):gsub("@", function()
      return system.quote(system.root .. "/build/tools/lua5.5")
    end)
    machine:run(cmake("checkout/examples/c_host", "'in side'", flags))
    runs("'in side/c_host'")
    assert.equal("Lua 5.5", machine:run("'in side/c_host' -e 'io.write(_VERSION)'"))
    keeps_its_names_to_itself("'in side/synapsys/libsynapsys.a'")
  end)

  it("with add_subdirectory, against the project's own Lua compiled as C++", function()
    local sources = system.quote(system.root .. "/build/tools/cmake/src/lua5.4/src")
    machine:run(cmake("checkout/spec/packaging/cxx_host", "cxx", "-DLUA_SOURCES=" .. sources))
    assert.matches(" T _Z10lua_gettopP9lua_State\n", machine:run("nm cxx/c_host | grep gettop"))
    runs("cxx/c_host")
    keeps_its_names_to_itself("cxx/synapsys/libsynapsys.a")
  end)
end)
