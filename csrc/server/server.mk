.PHONY: server install-server

MICROHTTPD_CFLAGS ?= $(shell pkg-config --cflags libmicrohttpd)
MICROHTTPD_LIBS ?= $(shell pkg-config --libs libmicrohttpd)

SERVER_C = $(wildcard csrc/server/*.c csrc/os/*.c csrc/base/*.c) csrc/binding/binding.c
SERVER_OBJECTS = $(SERVER_C:%.c=$(BUILD)/%.o)
SERVER_MODULE = $(BUILD)/synapsys/server/native.so

server: $(SERVER_MODULE)

$(BUILD)/csrc/server/%.o: C_DIALECT += $(MICROHTTPD_CFLAGS)

$(SERVER_MODULE): $(SERVER_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(MICROHTTPD_LIBS) $(CURL_LIBS) $(SYSTEM_LIBS) -o $@

install-server: server
	$(call install_file,755,$(SERVER_MODULE),$(LIBDIR)/synapsys/server/native.so)
	@$(call install_lua,$(SERVER_LUA))
	sed '1s,lua5.4,$(LUA),' bin/synapsys >$(BUILD)/synapsys.lua
	$(call install_file,755,$(BUILD)/synapsys.lua,$(BINDIR)/synapsys)

-include $(SERVER_OBJECTS:.o=.d)
