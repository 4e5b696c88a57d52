rockspec_format = "3.0"
package = "synapsys"
version = "scm-1"

-- The archive that `make dist` builds. `luarocks make` uses the checkout instead.
source = { url = "synapsys-scm.tar.gz" }

description = {
  summary = "A worker SDK for the Synapsys control plane",
  detailed = [[
    Lets Synapsys Core start, stop and watch the jobs of a Lua program.
    Runs on Lua 5.3, 5.4, 5.5 and LuaJIT. Needs libcurl, which is part of macOS;
    Debian's package is libcurl4-openssl-dev, and FreeBSD's is curl.
  ]],
  license = "MIT",
}

supported_platforms = { "linux", "macosx", "freebsd" }

-- 5.1 stands for LuaJIT.
dependencies = { "lua >= 5.1, < 5.6, ~= 5.2" }

-- No header is named, because LuaRocks does not look in Debian's multiarch include folder.
external_dependencies = { CURL = { library = "curl" } }

build = {
  type = "make",
  build_target = "sdk",
  install_target = "install",
  variables = {
    BUILD = "build/rock$(LUA_INCDIR)",
    VERSION = "scm",
    CFLAGS = "$(CFLAGS)",
    LUA_CFLAGS = "-I$(LUA_INCDIR)",
    CURL_CFLAGS = "-I$(CURL_INCDIR)",
    CURL_LIBS = "-L$(CURL_LIBDIR) -lcurl",
    LUADIR = "$(LUADIR)",
    LIBDIR = "$(LIBDIR)",
  },
}
