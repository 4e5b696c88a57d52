.PHONY: test-clients

# Debian has no redis-lua for Lua 5.4.
test-clients:
	@.ci/need build server test vms redis clients
	@$(MAKE) -s specs SPECS=spec/clients LUA=lua5.3
	@$(MAKE) -s specs SPECS=spec/clients LUA=luajit
