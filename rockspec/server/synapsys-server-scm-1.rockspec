rockspec_format = "3.0"
package = "synapsys-server"
version = "scm-1"

-- The archive that `make dist` builds. `luarocks make` uses the checkout instead.
source = { url = "synapsys-scm.tar.gz" }

description = {
  summary = "A local Synapsys Core with a console, and the Cheetah ingestion node",
  detailed = [[
    Installs the `synapsys` command, which uses the rocks argparse and luadbi-sqlite3.
    Needs libmicrohttpd, as Homebrew and FreeBSD call it; Debian's package is libmicrohttpd-dev.
  ]],
  license = "MIT",
}

supported_platforms = { "linux", "macosx", "freebsd" }

-- Only a release declares the last two, as LuaRocks cannot see a distribution's copies of them.
dependencies = {
  "lua >= 5.1, < 5.6, ~= 5.2",
  "synapsys == scm-1",
  -- release: "argparse >= 0.7",
  -- release: "luadbi-sqlite3 >= 0.7",
}

external_dependencies = {
  CURL = { library = "curl" },
  MICROHTTPD = { library = "microhttpd" },
}

build = {
  type = "make",
  build_target = "server",
  install_target = "install-server",
  variables = {
    BUILD = "build/rock$(LUA_INCDIR)",
    CFLAGS = "$(CFLAGS)",
    LUA_CFLAGS = "-I$(LUA_INCDIR)",
    CURL_CFLAGS = "-I$(CURL_INCDIR)",
    CURL_LIBS = "-L$(CURL_LIBDIR) -lcurl",
    MICROHTTPD_CFLAGS = "-I$(MICROHTTPD_INCDIR)",
    MICROHTTPD_LIBS = "-L$(MICROHTTPD_LIBDIR) -lmicrohttpd",
    LUADIR = "$(LUADIR)",
    LIBDIR = "$(LIBDIR)",
    BINDIR = "$(BINDIR)",
  },
}
