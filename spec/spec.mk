.PHONY: test specs

# SPECS narrows a run: make specs SPECS=spec/sdk/capture_spec.lua LUA=luajit
SPECS ?= spec/sdk spec/children spec/cheetah spec/server spec/docs
# How many spec files run at once.
JOBS ?= 8
BUSTED = $(IN_TREE) $(SANITIZER_ENV) SPEC_LUA=$(LUA) SPEC_BUILD=$(BUILD) \
         $(LUA) $(shell command -v busted) --ignore-lua

test:
	@.ci/need build server test
	@$(MAKE) -s -j$(CORES) sdk server
	@$(MAKE) -s specs

specs: sdk server
	@spec/run $(JOBS) $(SPECS) -- env $(BUSTED) $(BUSTED_FLAGS)
