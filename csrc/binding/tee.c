// What copies the arguments of print and write to a run's log. Where it can, it then runs the
// original in its own frame. Otherwise a wrapper in Lua does, and is told what was copied.
#include "binding/run.h"

#define TEE_CLASS "synapsys.tee"

// The arguments of tee_create. All but the last become the replacement's upvalues.
enum { ORIGINAL = 1, OUTPUTS, FIND_OUTPUT, HELPER, STDOUT, STDERR, KIND };

// Stands for both the original and whether to copy, so that one call into Lua fetches the two.
typedef struct {
  lua_CFunction original; // or NULL
  bool active;
} Tee;

static Run *find_run(lua_State *L, const Tee *tee) {
  if (!tee->active) return NULL;
  int top = lua_gettop(L);
  lua_pushthread(L);
  lua_rawget(L, lua_upvalueindex(OUTPUTS));
  if (lua_isnil(L, -1)) {
    lua_pushvalue(L, lua_upvalueindex(FIND_OUTPUT));
    lua_call(L, 0, 1);
  }
  Run *run = lua_touserdata(L, -1);
  lua_settop(L, top);
  return run && run->tag == RUN_TAG ? run : NULL;
}

static int teed_print(lua_State *L) {
  const Tee *tee = lua_touserdata(L, lua_upvalueindex(ORIGINAL));
  Run *run = find_run(L, tee);
  if (run) copy_print(L, run, lua_upvalueindex(HELPER), 1, lua_gettop(L));
  return tee->original ? tee->original(L) : lua_gettop(L);
}

// False unless the file is one of the two standard streams.
static bool stream_of(lua_State *L, int file, Stream *stream) {
  bool is_stdout = lua_rawequal(L, file, lua_upvalueindex(STDOUT));
  *stream = is_stdout ? STREAM_STDOUT : STREAM_STDERR;
  return is_stdout || lua_rawequal(L, file, lua_upvalueindex(STDERR));
}

static int finish_write(lua_State *L, const Tee *tee, Run *run, Stream stream, int first) {
  if (run) copy_write(L, run, stream, first, lua_gettop(L));
  if (tee->original) return tee->original(L);
  if (run) lua_pushvalue(L, lua_upvalueindex(stream == STREAM_STDOUT ? STDOUT : STDERR));
  return run != NULL;
}

static int teed_io_write(lua_State *L) {
  const Tee *tee = lua_touserdata(L, lua_upvalueindex(ORIGINAL));
  Run *run = find_run(L, tee);
  Stream stream = STREAM_STDOUT;
  if (run) {
    lua_pushvalue(L, lua_upvalueindex(HELPER));
    lua_call(L, 0, 1);
    if (!stream_of(L, -1, &stream)) run = NULL;
    lua_pop(L, 1);
  }
  return finish_write(L, tee, run, stream, 1);
}

static int teed_file_write(lua_State *L) {
  const Tee *tee = lua_touserdata(L, lua_upvalueindex(ORIGINAL));
  Stream stream;
  Run *run = stream_of(L, 1, &stream) ? find_run(L, tee) : NULL;
  return finish_write(L, tee, run, stream, 2);
}

// Arguments: the function to replace; a table from coroutines to their runs; a function that gives
// the run in any other coroutine; `tostring` or `io.output`; the two streams; and which function it
// is. Returns the copier, a tee to close, and whether the copier calls the original. That takes a
// plain C function, and not LuaJIT, whose compiled Lua beats any call into C.
static int tee_create(lua_State *L) {
  static const char *const kinds[] = {"print", "io.write", "file:write", NULL};
  static const lua_CFunction replacements[] = {teed_print, teed_io_write, teed_file_write};
  lua_CFunction original = lua_tocfunction(L, ORIGINAL);
  if (LUA_VERSION_NUM == 501 || lua_getupvalue(L, ORIGINAL, 1)) original = NULL;
  luaL_checktype(L, OUTPUTS, LUA_TTABLE);
  lua_CFunction replacement = replacements[luaL_checkoption(L, KIND, NULL, kinds)];
  *(Tee *)new_object(L, TEE_CLASS, sizeof(Tee)) = (Tee){original, true};
  lua_pushvalue(L, -1);
  for (int i = OUTPUTS; i < KIND; i++) lua_pushvalue(L, i);
  lua_pushcclosure(L, replacement, KIND - 1);
  lua_insert(L, -2);
  lua_pushboolean(L, original != NULL);
  return 3;
}

static int tee_close(lua_State *L) {
  ((Tee *)check_self(L))->active = false;
  return 0;
}

void open_tee(lua_State *L) {
  static const luaL_Reg methods[] = {{"close", tee_close}, {NULL, NULL}};
  define_class(L, TEE_CLASS, methods, tee_close);
  lua_pushcfunction(L, tee_create);
  lua_setfield(L, -2, "tee");
}
