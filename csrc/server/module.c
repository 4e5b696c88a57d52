#include "os/library.h"
#include "server/server.h"

__attribute__((visibility("default"))) int luaopen_synapsys_server_native(lua_State *L) {
  library_pin();
  lua_newtable(L);
  open_http(L);
  open_fetch(L);
  open_interrupts(L);
  return 1;
}
