# LUA picks the VM: lua5.4, lua5.3 or luajit. PORTABLE=1 makes Linux use the calls that other
# systems do. Each VM, back end and SANITIZE value has its own folder.
LUA ?= lua5.4
SANITIZE ?=
comma := ,
BUILD ?= build/$(LUA)$(if $(PORTABLE),-portable)$(if $(SANITIZE),-$(subst $(comma),-,$(SANITIZE)))

LUA_VERSION ?= $(if $(findstring jit,$(LUA)),5.1,$(LUA:lua%=%))
PREFIX ?= /usr/local
LUADIR ?= $(PREFIX)/share/lua/$(LUA_VERSION)
LIBDIR ?= $(PREFIX)/lib/lua/$(LUA_VERSION)
BINDIR ?= $(PREFIX)/bin

CFLAGS ?= -O2 -g
LUA_CFLAGS ?= $(shell pkg-config --cflags $(LUA))
INSTRUMENT = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
C_DIALECT = -std=c11 -D_GNU_SOURCE -Wall -Wextra -Icsrc $(LUA_CFLAGS) $(if $(PORTABLE),-DSYNAPSYS_PORTABLE)
COMPILE = $(CC) $(C_DIALECT) $(WERROR) -fPIC -fno-plt -fvisibility=hidden -pthread $(INSTRUMENT) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -shared -pthread $(INSTRUMENT) $(CFLAGS) $(LDFLAGS)

SDK_C = $(wildcard $(patsubst %,csrc/%/*.c,base json protocol os http io cheetah worker binding))
SDK_OBJECTS = $(SDK_C:%.c=$(BUILD)/%.o)
SYSTEM_LIBS = -lm -ldl
SDK_LIBS = -lcurl $(SYSTEM_LIBS)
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

install_lua = for file in $(1:lua/%=%); do \
  install -D -m 644 "lua/$$file" "$(DESTDIR)$(LUADIR)/$$file" || exit; done

install: sdk
	install -D $(SDK_MODULE) "$(DESTDIR)$(LIBDIR)/synapsys/native.so"
	@$(call install_lua,$(SDK_LUA))

clean:
	rm -rf $(filter-out build/tools,$(wildcard build/*))

# Each folder keeps its own targets beside its files.
include $(sort $(wildcard csrc/*/*.mk rockspec/*.mk examples/*.mk spec/*.mk spec/*/*.mk bench/*.mk .ci/*.mk))
-include $(SDK_OBJECTS:.o=.d)
