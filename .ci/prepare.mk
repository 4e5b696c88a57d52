.PHONY: ci-prepare

ci-prepare:
	@.ci/need all
	@for vm in lua5.4 lua5.3 luajit; do $(MAKE) -s -j$(CORES) sdk server LUA=$$vm || exit; done
