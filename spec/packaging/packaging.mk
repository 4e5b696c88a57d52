.PHONY: test-packaging

# These specs compile rather than wait, so no more run at once than there are processors.
test-packaging:
	@.ci/need build server test rocks vms lua5.5 cmake
	@$(MAKE) -s specs JOBS=$(CORES) \
	  SPECS="$(if $(filter file,$(origin SPECS)),spec/packaging,$(SPECS))"
