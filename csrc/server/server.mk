.PHONY: server install-server

SERVER_C = $(wildcard csrc/server/*.c csrc/os/*.c csrc/base/*.c) csrc/binding/binding.c
SERVER_OBJECTS = $(SERVER_C:%.c=$(BUILD)/%.o)
SERVER_MODULE = $(BUILD)/synapsys/server/native.so

server: $(SERVER_MODULE)

$(SERVER_MODULE): $(SERVER_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lmicrohttpd -lcurl $(SYSTEM_LIBS) -o $@

install-server: server
	install -D $(SERVER_MODULE) "$(DESTDIR)$(LIBDIR)/synapsys/server/native.so"
	@$(call install_lua,$(SERVER_LUA))
	sed '1s,lua5.4,$(LUA),' bin/synapsys >$(BUILD)/synapsys.lua
	install -D $(BUILD)/synapsys.lua "$(DESTDIR)$(BINDIR)/synapsys"

-include $(SERVER_OBJECTS:.o=.d)
