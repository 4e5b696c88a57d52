local check = require("spec.layers.check")
local order = require("spec.layers.order")
local sources = require("spec.layers.sources")
local system = require("spec.support.system")

describe("the source's dependencies", function()
  for language, rules in pairs(order) do
    it("point one way in " .. rules.root, function()
      local files = sources[language](rules.root)
      assert.is_true(#files > 20)
      local breaches = check(files, rules)
      assert(#breaches == 0, "against spec/layers/order.lua:\n" .. table.concat(breaches, "\n"))
    end)
  end
end)

describe("the check of dependencies", function()
  local function breaches(language, tree)
    local folder = system.temp_folder()
    for path, text in pairs(tree) do
      system.shell("mkdir -p " .. system.quote(folder .. "/" .. (path:match(".*/") or "")))
      system.write(folder .. "/" .. path, text)
    end
    local files = sources[language](folder)
    system.remove(folder)
    return check(files, order[language])
  end

  it("refuses an include from a higher folder, and a folder that it does not know", function()
    assert.same(
      { "extra/a.c is in no layer", "http/a.c uses worker/b, which is above it" },
      breaches("c", {
        ["http/a.c"] = '#include "http/a.h"\n#include "os/clock.h"\n#  include "worker/b.h"',
        ["extra/a.c"] = "",
      })
    )
  end)

  it("takes a C file and its header as one when it looks for circles", function()
    assert.same(
      { "a circle: http/a > http/b > http/a" },
      breaches("c", { ["http/a.c"] = '#include "http/b.h"', ["http/b.h"] = '#include "a.h"' })
    )
  end)

  it("keeps the system out of the pure folders, and tests of it in one folder", function()
    assert.same(
      {
        "io/a.c tests __APPLE__, which only os/ may",
        "json/a.c must be pure, but uses os/clock",
        "json/a.c must be pure, but uses <unistd.h>",
      },
      breaches("c", {
        ["json/a.c"] = '#include <stdio.h>\n#include <unistd.h>\n#include "os/clock.h"',
        ["io/a.c"] = "#ifdef __APPLE__",
        ["os/a.c"] = "#ifdef __APPLE__",
      })
    )
  end)

  it("sees each way of writing require", function()
    for _, text in ipairs({
      'local a = require("synapsys.host.a")',
      "function later() return require 'synapsys.host.a' end",
      'pcall(require, "synapsys.host.a")',
      'print("\\"", 1 - 2, t[1]) --[[ " ]] require(\n"synapsys.host.a")',
    }) do
      assert.same(
        { "runtime/a.lua uses host/a, which is above it" },
        breaches("lua", { ["runtime/a.lua"] = text })
      )
    end
    assert.same(
      { "json.lua uses host/, which is above it", "json.lua uses init, which is above it" },
      breaches("lua", { ["json.lua"] = 'require("synapsys.host." .. name) require("synapsys")' })
    )
  end)

  it("passes over a require that a comment or a message mentions", function()
    local text = [==[
      -- require("synapsys")
      --[=[ ]] require("synapsys") ]=]
      error('use require("synapsys")' .. "\" require('synapsys')" .. [[require("synapsys")]])
    ]==]
    assert.same({}, breaches("lua", { ["base/a.lua"] = text }))
  end)

  it("finds a circle of modules within one layer", function()
    assert.same(
      { "a circle: server/a > server/b > server/c > server/a" },
      breaches("lua", {
        ["server/a/init.lua"] = 'require("synapsys.server.b")',
        ["server/b.lua"] = 'require("synapsys.server.c")',
        ["server/c.lua"] = 'require("synapsys.json") require("synapsys.server.a")',
      })
    )
  end)
end)
