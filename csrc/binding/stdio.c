// The little of Lua's io library that the SDK needs even in a host that leaves it out.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binding/binding.h"

static int write_stderr(lua_State *L) {
  Text text = check_text(L, 1);
  lua_pushboolean(L, fwrite(text.data, 1, text.size, stderr) == text.size);
  return 1;
}

// Returns why the file at this path cannot be read, or nothing.
static int why_unreadable(lua_State *L) {
  int file = open(luaL_checkstring(L, 1), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  int error = file < 0 ? errno : 0;
  struct stat status;
  if (file >= 0 && fstat(file, &status) == 0 && S_ISDIR(status.st_mode)) error = EISDIR;
  if (file >= 0) close(file);
  if (error) lua_pushstring(L, strerror(error));
  return error != 0;
}

void open_stdio(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"write_stderr", write_stderr}, {"why_unreadable", why_unreadable}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
