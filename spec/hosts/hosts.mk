.PHONY: test-hosts host-programs

test-hosts:
	@.ci/need build server test vms loops nginx redis luanti haproxy neovim tarantool
	@$(MAKE) -s sdk LUA=luajit SANITIZE=
	@$(MAKE) -s sdk LUA=lua5.3 SANITIZE=
	@$(MAKE) -s host-programs
	@$(MAKE) -s specs SPECS="$(if $(filter file,$(origin SPECS)),spec/hosts,$(SPECS))" \
	  SPEC_STATIC=$(abspath $(STATIC))

host-programs: c-host $(STATIC)/states

$(STATIC)/states: spec/hosts/programs/states.c $(STATIC_LIBRARY) $(STATIC_HEADER)
	$(LINK_STATIC)
