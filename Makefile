# LUA picks the VM: lua5.5, lua5.4, lua5.3 or luajit. PORTABLE=1 makes Linux use the calls that
# other systems do. Each VM, back end and SANITIZE value has its own folder.
# What builds and installs must suit macOS and FreeBSD too: GNU make 3.81, and POSIX's tools.
ifndef LUA
LUA := $(shell for lua in lua5.4 lua54 lua5.5 lua55; do \
  command -v $$lua >/dev/null && echo $$lua && exit; done; echo lua5.4)
endif
SANITIZE ?=
comma := ,
BUILD ?= build/$(notdir $(LUA))$(if $(PORTABLE),-portable)$(if $(SANITIZE),-$(subst $(comma),-,$(SANITIZE)))

# The two are read once, when first needed, since the packages may be installed along the way.
LUA_VERSION ?= $(eval LUA_VERSION := $$(shell $(LUA) -e 'io.write(_VERSION:sub(5))'))$(LUA_VERSION)
LUA_PACKAGE ?= $(eval LUA_PACKAGE := $$(find_lua_package))$(LUA_PACKAGE)
find_lua_package = $(if $(findstring jit,$(LUA)),luajit,$(shell \
  for name in lua$(LUA_VERSION) lua-$(LUA_VERSION) lua; do \
    pkg-config --modversion $$name 2>/dev/null | grep -q '^$(LUA_VERSION)' && echo $$name && exit; \
  done; echo lua$(LUA_VERSION)))

# A release's rockspec sets this, as its source may be a commit that still says "scm".
VERSION := $(or $(shell sed -n 's/^synapsys.VERSION = "\(.*\)"/\1/p' lua/synapsys/init.lua),scm)
SYSTEM := $(shell uname -s)
CORES = $(shell getconf _NPROCESSORS_ONLN)

PREFIX ?= /usr/local
LUADIR ?= $(PREFIX)/share/lua/$(LUA_VERSION)
LIBDIR ?= $(PREFIX)/lib/lua/$(LUA_VERSION)
BINDIR ?= $(PREFIX)/bin

CFLAGS ?= -O2 -g
LUA_CFLAGS ?= $(shell pkg-config --cflags $(LUA_PACKAGE))
LUA_LIBS ?= $(shell pkg-config --libs $(LUA_PACKAGE))
CURL_CFLAGS ?= $(shell pkg-config --cflags libcurl)
CURL_LIBS ?= $(shell pkg-config --libs libcurl)
INSTRUMENT = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
C_DIALECT = -std=c11 -D_GNU_SOURCE -Wall -Wextra -Icsrc $(LUA_CFLAGS) $(CURL_CFLAGS) \
            $(if $(PORTABLE),-DSYNAPSYS_PORTABLE)
COMPILE = $(CC) $(C_DIALECT) $(WERROR) -fPIC $(if $(filter Linux,$(SYSTEM)),-fno-plt) \
          -fvisibility=hidden -pthread $(INSTRUMENT) $(CPPFLAGS) $(CFLAGS)
# A module finds Lua's functions in the program that loads it, which macOS has to be told.
LINK = $(CC) -shared $(if $(filter Darwin,$(SYSTEM)),-undefined dynamic_lookup) -pthread \
       $(INSTRUMENT) $(CFLAGS) $(LDFLAGS)

SDK_C = $(wildcard $(patsubst %,csrc/%/*.c,base json protocol os http io cheetah worker binding))
SDK_OBJECTS = $(SDK_C:%.c=$(BUILD)/%.o)
SYSTEM_LIBS = -lm -ldl
SDK_LIBS = $(CURL_LIBS) $(SYSTEM_LIBS)
SDK_MODULE = $(BUILD)/synapsys/native.so

ALL_LUA = $(shell find lua -type f)
SERVER_LUA = $(filter lua/synapsys/server/% lua/synapsys/cheetah/node%,$(ALL_LUA))
SDK_LUA = $(filter-out $(SERVER_LUA),$(ALL_LUA))

# Puts this checkout's modules ahead of any installed ones.
IN_TREE = LUA_PATH='$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;$(CURDIR)/?.lua;;' \
          LUA_CPATH='$(abspath $(BUILD))/?.so;;'

.PHONY: sdk install clean
.DELETE_ON_ERROR:

sdk: $(SDK_MODULE)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

$(SDK_MODULE): $(SDK_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(SDK_LIBS) -o $@

# Arguments: the mode, the file, and where it goes. A running program keeps the file that it has.
install_file = to="$(DESTDIR)$(3)" && umask 022 && mkdir -p "$${to%/*}" && rm -f "$$to" && \
               cp $(2) "$$to" && chmod $(1) "$$to"
install_lua = for file in $(1:lua/%=%); do \
  $(call install_file,644,"lua/$$file",$(LUADIR)/$$file) || exit; done
STAMP_VERSION = sed 's/^synapsys.VERSION = ".*"/synapsys.VERSION = "$(VERSION)"/' lua/synapsys/init.lua

install: sdk
	@$(call install_file,755,$(SDK_MODULE),$(LIBDIR)/synapsys/native.so)
	@$(call install_lua,$(SDK_LUA))
	@$(STAMP_VERSION) >"$(DESTDIR)$(LUADIR)/synapsys/init.lua"

clean:
	rm -rf $(filter-out build/tools,$(wildcard build/*))

# Each folder keeps its own targets beside its files.
include $(sort $(wildcard csrc/*/*.mk rockspec/*.mk examples/*.mk spec/*.mk spec/*/*.mk bench/*.mk .ci/*.mk))
-include $(SDK_OBJECTS:.o=.d)
