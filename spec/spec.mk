.PHONY: test specs

# SPECS narrows a run: make specs SPECS=spec/sdk/capture_spec.lua LUA=luajit
SPECS ?= spec/sdk spec/children spec/cheetah spec/server spec/docs
# How many spec files run at once.
JOBS ?= 8
# Specs of what only Linux's own calls can do, and of other people's programs that 5.5 cannot run.
NOT_HERE = $(if $(PORTABLE),--exclude-tags=linux) $(if $(filter 5.5,$(LUA_VERSION)),--exclude-tags=not5.5)
BUSTED = $(IN_TREE) $(SANITIZER_ENV) SPEC_LUA=$(LUA) SPEC_BUILD=$(BUILD) \
         $(LUA) $(shell command -v busted) --ignore-lua $(NOT_HERE)

test:
	@.ci/need build server test
	@$(MAKE) -s -j$(CORES) sdk server
	@$(MAKE) -s specs

specs: sdk server
	@spec/run $(JOBS) $(SPECS) -- env $(BUSTED) $(BUSTED_FLAGS)
