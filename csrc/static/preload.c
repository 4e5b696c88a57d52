#include <lauxlib.h>
#include <lua.h>

#include "static/sources.h"
#include "static/synapsys.h"

int luaopen_synapsys_native(lua_State *L);

// A module is compiled only when it is required.
static int load_source(lua_State *L) {
  const Source *source = &sources[lua_tointeger(L, lua_upvalueindex(1))];
  if (luaL_loadbuffer(L, (const char *)source->text, source->size, source->chunk_name) != 0)
    return lua_error(L);
  lua_pushstring(L, source->module);
  lua_call(L, 1, 1);
  return 1;
}

__attribute__((visibility("default"))) void synapsys_preload(lua_State *L) {
#if LUA_VERSION_NUM > 501
  luaL_checkversion(L); // the library may have been built for another Lua than the program's
#endif
  luaL_checkstack(L, 2, NULL);
  lua_getfield(L, LUA_REGISTRYINDEX, "_PRELOAD");
  if (!lua_istable(L, -1)) luaL_error(L, "[Synapsys] call luaL_openlibs before synapsys_preload");
  lua_pushcfunction(L, luaopen_synapsys_native);
  lua_setfield(L, -2, "synapsys.native");
  for (int i = 0; sources[i].module; i++) {
    lua_pushinteger(L, i);
    lua_pushcclosure(L, load_source, 1);
    lua_setfield(L, -2, sources[i].module);
  }
  lua_pop(L, 1);
}
