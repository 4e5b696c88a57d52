.PHONY: dist dist-archive dist-rocks

# make dist                         source rocks of the checkout
# make dist VERSION=1.2.0 URL=...   a release's rockspecs; with a git URL, TAG is what they fetch
DIST ?= build/dist
URL =
TAG = v$(VERSION)
RELEASE = synapsys-$(VERSION)
RELEASE_FILES = $(wildcard Makefile CMakeLists.txt LICENSE *.md bin csrc docs lua rockspec)
ROCKSPECS = $(wildcard rockspec/*.rockspec rockspec/*/*.rockspec)

ifeq ($(VERSION)$(URL),scm)
dist: dist-rocks
else
dist:
	@rockspec/release "$(DIST)" '$(VERSION)' '$(URL)' '$(TAG)'
	@$(MAKE) -s dist-archive
endif

# Without COPYFILE_DISABLE, macOS adds a file for each file's attributes.
dist-archive:
	@rm -rf "$(DIST)/$(RELEASE)" && mkdir -p "$(DIST)/$(RELEASE)"
	@cp -R $(RELEASE_FILES) "$(DIST)/$(RELEASE)"
	@$(STAMP_VERSION) >"$(DIST)/$(RELEASE)/lua/synapsys/init.lua"
	@cd "$(DIST)" && COPYFILE_DISABLE=1 tar -czf $(RELEASE).tar.gz $(RELEASE) && rm -r $(RELEASE)
	@echo "Built $(DIST)/$(RELEASE).tar.gz"

# A source rock is a zip of its rockspec and archive. `luarocks pack` would need an absolute URL.
dist-rocks: dist-archive
	@for rockspec in $(ROCKSPECS); do \
	  rock="$(DIST)/$$(basename $$rockspec .rockspec).src.rock"; rm -f "$$rock"; \
	  zip -q -j "$$rock" $$rockspec "$(DIST)/$(RELEASE).tar.gz" || exit; \
	  echo "Built $$rock"; done
