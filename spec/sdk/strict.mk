.PHONY: test-strict

# LUA_INIT reaches the Lua children that the specs start, too.
test-strict:
	@.ci/need build server test
	@LUA_INIT='@$(CURDIR)/spec/support/strict.lua' $(MAKE) -s specs SPECS=spec/sdk
