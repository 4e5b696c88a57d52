.PHONY: test-model test-memory native-checks faulty-module

CHECKS = $(BUILD)/spec/native
objects_in = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)/*.c))
LINK_PROGRAM = $(CC) -pthread $(INSTRUMENT) $(CFLAGS) $(LDFLAGS)

CHECK_LIBS = -ljansson $(SDK_LIBS)

# The model brings its own loop, and takes from the archive only what it needs.
$(CHECKS)/sdk.a: $(SDK_OBJECTS)
	@mkdir -p $(@D) && rm -f $@
	$(AR) rcs $@ $(filter-out $(BUILD)/csrc/binding/%,$^)

$(CHECKS)/check_model: $(call objects_in,spec/native/model) $(CHECKS)/sdk.a
	$(LINK_PROGRAM) $^ $(CHECK_LIBS) -o $@

$(CHECKS)/check_units: $(call objects_in,spec/native/units) $(CHECKS)/sdk.a
	$(LINK_PROGRAM) $^ -lm -o $@

# The model, with MUTANT in place of the source file that it is a changed copy of.
$(CHECKS)/check_mutant: $(MUTANT) $(call objects_in,spec/native/model) $(CHECKS)/sdk.a
	$(LINK_PROGRAM) $(C_DIALECT) -O0 -w $^ $(CHECK_LIBS) -o $@

# The SDK's module, with its own calls to these functions passing through faults.c.
WATCHED = malloc calloc realloc strdup free pthread_mutex_lock pthread_mutex_unlock
$(CHECKS)/synapsys/native.so: $(SDK_OBJECTS) $(CHECKS)/memory/faults.o
	@mkdir -p $(@D)
	$(LINK) $^ $(WATCHED:%=-Wl,--wrap=%) $(SDK_LIBS) -o $@

native-checks: $(CHECKS)/check_model $(CHECKS)/check_units
faulty-module: $(CHECKS)/synapsys/native.so

test-model:
	@.ci/need build server test jansson
	@$(MAKE) -s -j"$$(nproc)" sdk server native-checks
	@$(MAKE) -s specs SPECS='spec/native/model spec/native/units'

test-memory:
	@.ci/need build server test clang
	@$(MAKE) -s sanitized-specs SANITIZE=address,undefined SPECS=spec/native/memory \
	  ALSO=faulty-module

-include $(wildcard $(CHECKS)/*/*.d)
