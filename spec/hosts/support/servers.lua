-- The command lines and variables of the unpacked hosts that bring a Lua of their own.
local Child = require("spec.support.child")
local system = require("spec.support.system")

local TOOLS = system.root .. "/build/tools/"

local PROGRAMS = {
  haproxy = { vm = "lua5.3", TOOLS .. "haproxy/usr/sbin/haproxy" },
  luajit = { vm = "luajit", "luajit" },
  neovim = { vm = "luajit", TOOLS .. "neovim/usr/bin/nvim", "--headless", "--clean", "-n" },
  tarantool = { vm = "luajit", TOOLS .. "tarantool/usr/bin/tarantool" },
}

local servers = {}

-- `options` may have `env`, `cwd`, and `wrap`, which may change the command line.
function servers.start(site, name, arguments, options)
  options = options or {}
  local program, words = PROGRAMS[name], {}
  for _, list in ipairs({ program, arguments }) do
    for _, word in ipairs(list) do
      words[#words + 1] = word
    end
  end
  local env = site:env(options.env)
  env.LUA_CPATH = system.root .. "/build/" .. program.vm .. "/?.so;;"
  env.VIMRUNTIME, env.HOME = TOOLS .. "neovim/usr/share/nvim/runtime", site.folder
  words = options.wrap and options.wrap(words) or words
  return site:keep(Child.start(words, { env = env, cwd = options.cwd }))
end

local HAPROXY = "global\n  insecure-fork-wanted\n  grace 8s\n  lua-load %s\n"
  .. "frontend idle\n  timeout client 1s\n  bind 127.0.0.1:%d\n"

-- Runs Lua source as the host's script.
function servers.run(site, name, source, options)
  local path = system.write(site.folder .. "/" .. name .. ".lua", source)
  local arguments = name == "neovim" and { "-c", "luafile " .. path } or { path }
  if name == "haproxy" then
    arguments = { "-f", system.write(path .. ".cfg", HAPROXY:format(path, system.free_port())) }
  end
  return servers.start(site, name, arguments, options)
end

return servers
