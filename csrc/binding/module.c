#include "binding/binding.h"
#include "os/library.h"

__attribute__((visibility("default"))) int luaopen_synapsys_native(lua_State *L) {
  library_pin();
  lua_newtable(L);
  open_guard(L);
  open_system(L);
  open_stdio(L);
  open_secrets(L);
  open_stack(L);
  open_json_encode(L);
  open_json_decode(L);
  open_url(L);
  open_engine(L);
  open_run(L);
  open_tee(L);
  open_wait(L);
  open_child(L);
  open_outbox(L);
  open_file_lock(L);
  return 1;
}
