.PHONY: static install-static c-host

OBJCOPY ?= objcopy
STATIC = $(BUILD)/static
STATIC_LIBRARY = $(STATIC)/libsynapsys.a
STATIC_HEADER = $(STATIC)/synapsys.h
STATIC_LUA = $(sort $(filter %.lua,$(SDK_LUA)))
STATIC_C = $(SDK_C) $(wildcard csrc/static/*.c)
STATIC_OBJECTS = $(STATIC_C:%.c=$(STATIC)/%.o) $(STATIC)/sources.o

# Programs in this tree include the header as any other program does.
C_DIALECT += -Icsrc/static

# Only machine code can have its names made local, so there is no link-time optimisation. A Lua
# that was compiled as C++ raises its errors through these functions as exceptions.
COMPILE_STATIC = $(COMPILE) -fno-lto -fexceptions

static: $(STATIC_LIBRARY) $(STATIC_HEADER)

$(STATIC)/csrc/%.o: csrc/%.c
	@mkdir -p $(@D)
	$(COMPILE_STATIC) -MMD -MP -c $< -o $@

$(STATIC)/sources-$(VERSION).c: csrc/static/embed $(STATIC_LUA)
	@mkdir -p $(@D) && rm -f $(STATIC)/sources-*.c
	@$< '$(VERSION)' $(STATIC_LUA) >$@

$(STATIC)/sources.o: $(STATIC)/sources-$(VERSION).c csrc/static/sources.h
	$(COMPILE_STATIC) -c $< -o $@

$(STATIC_LIBRARY): $(STATIC_OBJECTS)
	csrc/static/merge $(STATIC)/synapsys.o $(OBJCOPY) $(CC) $(filter-out -fsanitize=%,$(CFLAGS)) -fno-lto $^
	$(AR) rcs $@ $(STATIC)/synapsys.o

$(STATIC_HEADER): csrc/static/synapsys.h
	@mkdir -p $(@D)
	cp $< $@

# Arguments: the template, without its ".in", and the folder under the prefix that it goes to.
install_filled = sed 's/@VERSION@/$(VERSION)/' csrc/static/$(1).in \
  >$(STATIC)/$(1) && $(call install_file,644,$(STATIC)/$(1),$(PREFIX)/$(2)/$(1))

install-static: static
	@$(call install_file,644,$(STATIC_LIBRARY),$(PREFIX)/lib/libsynapsys.a)
	@$(call install_file,644,$(STATIC_HEADER),$(PREFIX)/include/synapsys.h)
	@$(call install_filled,synapsys.pc,lib/pkgconfig)
	@$(call install_filled,synapsys-config.cmake,lib/cmake/synapsys)
	@$(call install_filled,synapsys-config-version.cmake,lib/cmake/synapsys)

# Links the first prerequisite, a C file, into a program that has the SDK built in.
LINK_STATIC = $(CC) $(C_DIALECT) $(WERROR) -pthread $(INSTRUMENT) $(CFLAGS) $(LDFLAGS) \
              $< $(STATIC_LIBRARY) $(LUA_LIBS) $(SDK_LIBS) -o $@

c-host: $(STATIC)/c_host

$(STATIC)/c_host: examples/c_host/main.c $(STATIC_LIBRARY) $(STATIC_HEADER)
	$(LINK_STATIC)

-include $(STATIC_C:%.c=$(STATIC)/%.d)
