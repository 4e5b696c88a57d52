local Machine = require("spec.packaging.machine")

-- A command that leaves on PATH only the compiler's tools and a few that every POSIX system has,
-- none of them GNU's. `uname` gives the name.
local function as_system(name)
  return ([[
    mkdir -p bin
    for tool in awk basename cat chmod cp dirname find grep mkdir od rm sed sh tr; do
      ln -sf "$(command -v busybox)" bin/$tool
    done
    for tool in ar as cc getconf gzip ld lua5.4 make objcopy pkg-config; do
      ln -sf "$(command -v $tool)" bin/$tool
    done
    ln -sf "$(command -v bsdtar)" bin/tar
    printf '#!/bin/sh\necho %s\n' >bin/uname; chmod +x bin/uname
    PATH=$HOME/bin
  ]]):format(name)
end

describe("make, in a checkout with nothing built,", function()
  local machine

  Machine.for_each_spec(function(...)
    machine = ...
  end)

  it("runs the demo", function()
    local output = machine:run("make -C checkout demo CFLAGS=-O0")
    assert.matches("checksum %(progressive%) is idle, run %d+\n +1 stdout  %x+  %S+", output)
    assert.matches("order 1042 shipped.*tail %(endless%) is idle.*closed", output)
  end)

  it("installs without GNU's tools, and honours PREFIX, DESTDIR and VERSION", function()
    machine:run(as_system("FreeBSD") .. [[
      make -C checkout install install-server install-static dist CFLAGS=-O0 \
        PREFIX=$HOME/prefix DESTDIR="$HOME/st age" VERSION=3.1 URL=git+https://example.com/s.git
    ]])
    machine:run('test ! -e prefix; mv "st age$HOME/prefix" prefix')
    assert.equal("", machine:run("find 'st age' -type f"))
    assert.equal("3.1", machine:version_in("prefix"))
    assert.equal("3.1\n", machine:run("pkg-config --modversion prefix/lib/pkgconfig/synapsys.pc"))
    machine:serves_the_example("prefix", Machine.paths("5.4", "prefix"))
  end)

  it("names the packages that macOS and FreeBSD need", function()
    local need = "checkout/.ci/need build server"
    assert.matches("\n  brew install [^\n]*libmicrohttpd", machine:run(as_system("Darwin") .. need))
    local advice = machine:run(as_system("FreeBSD") .. need .. " nginx")
    assert.matches("\n  pkg install gmake .*\n  luarocks install argparse\n.*'nginx'", advice)
  end)

  it("refuses Lua 5.2 with a sentence", function()
    local errors = machine:fails("make -C checkout CFLAGS=-O0 LUA_PACKAGE=lua5.2")
    assert.matches("Synapsys does not run on Lua 5.2.", errors:match("error: [^\n]*"), 1, true)
  end)
end)
