.PHONY: test-asan test-tsan sanitized-specs

SANITIZER_SPECS = $(wildcard spec/native/*_spec.lua)
THREADED_SPECS ?= $(wildcard spec/children/*_spec.lua) $(patsubst %,spec/sdk/%_spec.lua,\
  cheetah_client commands hostile_hosts io io_thread request request_files returns shutdown worker)

# Only Clang's UBSan writes its reports to a file beside ASan; only GCC's TSan can be preloaded.
ifneq ($(SANITIZE),)
CC = $(if $(filter thread,$(SANITIZE)),gcc,clang)
CFLAGS = -O1 -g
SANITIZER_ENV = spec/native/sanitized $(BUILD) $(LUA) $(SANITIZE) env
specs: $(BUILD)/spec/native/shims.so $(BUILD)/spec/native/canary.so
endif

$(BUILD)/spec/native/shims.so: spec/native/shims.c
	@mkdir -p $(@D)
	$(CC) -shared -fPIC $< -o $@

$(BUILD)/spec/native/canary.so: $(BUILD)/spec/native/canary.o
	$(LINK) $^ -o $@

# TSan holds a signal back until the C library is next called, which a spinning body never does.
LEFT_OUT = unsanitized$(if $(filter thread,$(SANITIZE)),$(comma)spins)

# ALSO names what else the specs need built.
sanitized-specs:
	@$(MAKE) -s -j"$$(nproc)" sdk server $(ALSO)
	@$(MAKE) -s specs BUSTED_FLAGS='--exclude-tags=$(LEFT_OUT) $(BUSTED_FLAGS)'

test-asan:
	@.ci/need build server test clang
	@$(MAKE) -s sanitized-specs SANITIZE=address,undefined SPECS='$(SANITIZER_SPECS) $(SPECS)'

test-tsan:
	@.ci/need build server test
	@$(MAKE) -s sanitized-specs SANITIZE=thread SPECS='$(SANITIZER_SPECS) $(THREADED_SPECS)'
