// Locks between processes, and a private folder to keep them in.
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binding/binding.h"
#include "os/file_lock.h"

#define LOCK_CLASS "synapsys.file_lock"

typedef struct {
  bool held;
  int descriptor;
} FileLock;

// Makes or checks a folder for this user alone, inside one that others may write to.
static int private_folder(lua_State *L) {
  const char *path = lua_pushfstring(L, "%s/synapsys-%d", luaL_checkstring(L, 1), (int)geteuid());
  struct stat info;
  if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &info) != 0)
    return push_system_failure(L, path);
  if (S_ISDIR(info.st_mode) && info.st_uid == geteuid() && (info.st_mode & 077) == 0) return 1;
  return push_failure(L, lua_pushfstring(L, "%s is not a folder for this user alone", path));
}

static int lock_release(lua_State *L) {
  FileLock *lock = check_self(L);
  if (lock->held) close(lock->descriptor);
  lock->held = false;
  return 0;
}

// Arguments: a path, and the number of one of its locks. Never waits. Returns the lock, false if
// another holds it, or nil and the problem.
static int try_lock(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  int64_t number = luaL_checkinteger(L, 2);
  FileLock *lock = new_object(L, LOCK_CLASS, sizeof *lock);
  lock->descriptor = file_lock_try(path, number);
  lock->held = lock->descriptor >= 0;
  if (lock->held) return 1;
  if (errno != EAGAIN) return push_system_failure(L, path);
  lua_pushboolean(L, false);
  return 1;
}

void open_file_lock(lua_State *L) {
  static const luaL_Reg methods[] = {{"release", lock_release}, {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"private_folder", private_folder}, {"try_lock", try_lock}, {NULL, NULL}};
  define_class(L, LOCK_CLASS, methods, lock_release);
  luaL_setfuncs(L, functions, 0);
}
