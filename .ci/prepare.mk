.PHONY: ci-prepare

ci-prepare:
	@.ci/need build server test vms loops rocks redis nginx luanti browser clang jansson faults lint
	@.ci/need firefox weblint
	@for vm in lua5.4 lua5.3 luajit; do $(MAKE) -s -j"$$(nproc)" sdk server LUA=$$vm || exit; done
