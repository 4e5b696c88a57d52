.PHONY: bench

# ONLY narrows a run to some of the benchmarks: make bench ONLY="calls beats"
bench: build/bench/floor build/bench/requests_floor build/bench/spawn_floor
	@.ci/need build server test vms loops nginx redis luanti neovim tarantool bench
	@$(MAKE) -s sdk server c-host LUA=lua5.4
	@$(MAKE) -s sdk server LUA=luajit
	@$(IN_TREE) lua5.4 bench/run.lua $(ONLY)

build/bench/floor: bench/floor.c
	@.ci/need build
	@mkdir -p $(@D)
	@$(CC) $(C_DIALECT) $(CFLAGS) $< -lcurl -o $@

build/bench/spawn_floor: bench/spawn_floor.c
	@mkdir -p $(@D)
	@$(CC) $(C_DIALECT) $(CFLAGS) $< -o $@

build/bench/requests_floor: bench/requests/floor.c
	@mkdir -p $(@D)
	@$(CC) $(C_DIALECT) $(CFLAGS) $< -lcurl -o $@
