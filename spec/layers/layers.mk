.PHONY: test-layers

test-layers:
	@.ci/need build server test
	@$(MAKE) -s specs SPECS=spec/layers
