local Site = require("spec.hosts.support.site")
local luanti = require("spec.hosts.support.luanti")
local system = require("spec.support.system")

local RETURNS_TOKEN = "the-token-for-returns"

-- The trusted mod also lists what must not be found, as `tostring` shows it.
local MOD = [[{
    request_origins = { os.getenv("PEER_URL") },
    returns = { url = os.getenv("SILENT_URL"), token_file = os.getenv("RETURNS"), client_id = "c" },
    shutdown_timeout = "200ms",
  })
  for name, privileged in ie.next, {
    ie = ie, require = ie.require, loadfile = ie.loadfile, io = ie.io, open = ie.io.open,
    output = ie.io.output, os = ie.os, package = ie.package, loadlib = ie.package.loadlib,
    debug = ie.debug, getregistry = ie.debug.getregistry, setmetatable = ie.debug.setmetatable,
    string = ie.string, table = ie.table, coroutine = ie.coroutine, math = ie.math,
  } do
    print("PRIVILEGED " .. name .. " " .. ie.tostring(privileged))
  end
  synapsys.worker:progressive("work", function(ctx)
    print("printed")
    io.write("written\n")
    core.log("logged")
    ctx:progress({ done = 1 })
    print(ctx:request(os.getenv("PEER_URL") .. "/echo").status)
    error("on purpose")
  end)
  assert(synapsys.attach(synapsys.worker))
]]

-- Luanti 5.6 itself gives the insecure environment to any mod that loads before the SDK. This
-- closes that hole first, so that whatever the prying mod finds, it finds through the SDK.
local MEND_LUANTI = [[
  for _, library in pairs({ math, string, table }) do
    for _, value in pairs(library) do
      if type(value) == "function" and getfenv(value) ~= _G then setfenv(value, {}) end
    end
  end
]]

describe("an untrusted mod beside the worker in Luanti", function()
  local site
  Site.for_each_spec(function(...)
    site = ...
  end)

  -- Returns what the prying mod printed, and the names of the privileged things among that.
  local function pry_on(load)
    local server = luanti.start(site, {
      mods = {
        { "mend", MEND_LUANTI },
        { "prying", system.read("spec/hosts/programs/prying_mod.lua") },
        { "mine", load .. MOD },
      },
      trusted = "mine",
      env = { RETURNS = system.write(site.folder .. "/returns", RETURNS_TOKEN) },
    })
    local ran, lines = pcall(site.run, site, "work", "failed")
    assert(ran, tostring(lines) .. server:stderr())
    assert.equal("200", lines[4])
    server:signal("TERM")
    server:wait()

    local output, leaked, listed = server:stdout(), {}, 0
    for name, shown in output:gmatch("%f[^\n%z]PRIVILEGED (%S+) ([^\n]+)") do
      listed = listed + 1
      leaked[name] = output:find("FOUND " .. shown .. "\n", 1, true) and true or nil
    end
    assert.equal(16, listed)
    return output, leaked
  end

  it("gets deep into the SDK, yet finds no token, no insecure function and no way out", function()
    local output, leaked = pry_on(luanti.TRUSTED_LOAD)
    assert.truthy(output:find("FOUND token-kept-by-the-gate\n", 1, true))
    assert.truthy(output:find("FOUND userdata", 1, true))
    assert.same({}, leaked)
    assert.is_nil(output:find(site.core.token, 1, true))
    assert.is_nil(output:find(RETURNS_TOKEN, 1, true))
    assert.is_nil(output:find("MADE A REQUEST", 1, true))
  end)

  it("cannot use Luanti's own hole once the SDK has loaded", function()
    local ask = 'print("insecure " .. tostring(rawget(getfenv(table.remove), "newproxy") ~= nil))'
    local mods = { { "early", ask }, { "mine", luanti.TRUSTED_LOAD .. "{})" }, { "late", ask } }
    local server = luanti.start(site, { mods = mods, trusted = "mine" })
    assert.equal("false", server:prints("insecure %l+\ninsecure (%l+)\n"))
  end)

  it("does get the insecure require from a mod that leaves its hook in place", function()
    local careless = luanti.TRUSTED_LOAD:gsub("ie.debug.sethook%(%)", "")
    assert.same({ require = true }, (select(2, pry_on(careless))))
  end)
end)
