.PHONY: lint lint-c lint-lua lint-web format

LINTERS = build/tools/lint/bin
BIOME = build/tools/weblint/bin/biome
SOURCE_FOLDERS = $(wildcard csrc lua spec examples bench)
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]')
LUA_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.lua') $(wildcard bin/*)

lint:
	@.ci/need build server vms jansson clang lint weblint
	@$(MAKE) -s lint-c lint-lua lint-web

lint-c:
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | \
	  xargs -P "$$(nproc)" -I FILE clang-tidy --quiet FILE -- $(C_DIALECT)

lint-lua:
	$(LINTERS)/stylua --check $(LUA_FILES)
	luacheck --quiet .
	$(LINTERS)/lua-language-server --check lua --checklevel Warning \
	  --configpath $(CURDIR)/.luarc.json --logpath $(CURDIR)/build/typecheck

lint-web:
	$(BIOME) ci --error-on-warnings --colors=off

format:
	@.ci/need lint weblint
	$(BIOME) check --write --linter-enabled=false
	clang-format -i $(C_FILES)
	$(LINTERS)/stylua $(LUA_FILES)
