.PHONY: test-lua5.3 test-luajit test-lua5.5 test-portable test-newest-curl cross cross-compile

test-lua5.3 test-luajit:
	@.ci/need vms
	@$(MAKE) -s test LUA=$(@:test-%=%)

# Puts the Lua 5.5 of `.ci/need lua5.5` within reach, behind the system's own programs.
WITH_LUA_55 = PATH="$$PATH:$(CURDIR)/build/tools/lua5.5/bin" \
              PKG_CONFIG_PATH="$(CURDIR)/build/tools/lua5.5/lib/pkgconfig"

test-lua5.5:
	@.ci/need build server test lua5.5
	@$(WITH_LUA_55) $(MAKE) -s test LUA=lua5.5

test-portable:
	@$(MAKE) -s test PORTABLE=1

# The libcurl that other systems have today, where Debian's is some years old.
NEWEST_CURL = $(CURDIR)/build/tools/newest-curl
WITH_NEWEST_CURL = BUILD=build/$(LUA)-newest-curl CURL_CFLAGS=-I$(NEWEST_CURL)/include \
                   CURL_LIBS='-L$(NEWEST_CURL)/lib -Wl,-rpath,$(NEWEST_CURL)/lib -lcurl'

test-newest-curl:
	@.ci/need build server test newest-curl
	@$(MAKE) -s -j$(CORES) sdk server $(WITH_NEWEST_CURL)
	@$(MAKE) -s specs SPECS=spec/sdk $(WITH_NEWEST_CURL)
	@$(MAKE) -s test-faults $(WITH_NEWEST_CURL)

# Builds both modules and the examples for systems that cannot run here. Their C libraries' headers
# come with Zig. Those of Lua, libcurl and libmicrohttpd are the same everywhere, so ours serve.
CROSS = build/cross
CROSS_TARGETS ?= aarch64-macos x86_64-freebsd x86_64-linux-musl
CROSS_HEADERS = lua5.4 */lua5.4-deb-multiarch.h */curl microhttpd.h

cross:
	@.ci/need build server cross
	@mkdir -p $(CROSS)/include
	@ln -sf $(wildcard $(CROSS_HEADERS:%=/usr/include/%)) $(CROSS)/include
	@$(MAKE) -s --keep-going -j$(CORES) $(CROSS_TARGETS:%=cross-%)

cross-%:
	@ZIG_GLOBAL_CACHE_DIR=$(CROSS)/cache ZIG_LOCAL_CACHE_DIR=$(CROSS)/cache $(MAKE) -s cross-compile \
	  BUILD=$(CROSS)/$* CC='build/tools/cross/bin/zig cc -target $*' CFLAGS=-O1 WERROR=-Werror \
	  SYSTEM=$(if $(findstring macos,$*),Darwin) LUA_CFLAGS=-I$(CROSS)/include/lua5.4 \
	  CURL_CFLAGS=-I$(CROSS)/include MICROHTTPD_CFLAGS= CURL_LIBS= MICROHTTPD_LIBS=
	@echo "Built for $*"

cross-compile: sdk server $(patsubst %.c,$(BUILD)/%.o,$(shell find csrc examples -name '*.c'))
