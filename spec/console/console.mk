.PHONY: test-console

# Also leaves screenshots in build/screenshots.
test-console:
	@.ci/need build server test browser firefox
	@$(MAKE) -s specs SPECS=spec/console JOBS=1
