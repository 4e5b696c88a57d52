// Lua's way to name a credential, and to take all of them out of a text.
#include "http/secrets.h"

#include <stdlib.h>

#include "binding/binding.h"

static void release_secret(void *secret) {
  secrets_release(secret);
}

// Returns an object that keeps the text hidden until it is collected.
static int hide(lua_State *L) {
  Text text = check_text(L, 1);
  if (text.size < SHORTEST_SECRET || text.size > LONGEST_SECRET) return 0;
  Guard *guard = new_guard(L, release_secret);
  guard->object = secrets_add(text);
  return guard->object ? 1 : luaL_error(L, "[Synapsys] not enough memory");
}

// Arguments: the text, and perhaps one more secret.
static int conceal(lua_State *L) {
  Text text = check_text(L, 1), also = lua_isstring(L, 2) ? check_text(L, 2) : TEXT("");
  Buffer scratch = {0};
  bool is_clean = secrets_mask(text, also, &scratch).data == text.data;
  buffer_free(&scratch);
  lua_settop(L, is_clean ? 1 : 2);
  if (is_clean) return 1;

  // Done again, since a guard would cost the usual call more than its search does.
  Guard *guard = new_guard(L, free);
  Text masked = secrets_mask(text, also, &scratch);
  guard->object = scratch.data;
  if (masked.data) push_text(L, masked);
  guard_release(guard);
  return masked.data ? 1 : luaL_error(L, "[Synapsys] not enough memory");
}

void open_secrets(lua_State *L) {
  static const luaL_Reg functions[] = {{"hide", hide}, {"conceal", conceal}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
