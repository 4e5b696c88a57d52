#include "os/spawn_path.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// For a host that clears its variables, as nginx does.
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Returns 0 if it can be run, or entered. Otherwise an error number.
static int check(const char *path, bool as_folder) {
  struct stat status;
  if (stat(path, &status) != 0) return errno;
  if ((bool)S_ISDIR(status.st_mode) != as_folder) return as_folder ? ENOTDIR : EISDIR;
  return access(path, X_OK) == 0 ? 0 : errno;
}

static int try_place(const Search *search, Text place, char path[SPAWN_PATH_BYTES]) {
  if (snprintf(path, SPAWN_PATH_BYTES, "%.*s%s%s", (int)place.size, place.data,
               place.size ? "/" : "", search->program) >= SPAWN_PATH_BYTES)
    return ENAMETOOLONG;
  if (path[0] == '/' || !search->folder) return check(path, false);
  char joined[2 * SPAWN_PATH_BYTES];
  snprintf(joined, sizeof joined, "%s/%s", search->folder, path);
  return check(joined, false);
}

static const char *places_of(const Search *search) {
  for (char **variable = search->variables; *variable; variable++)
    if (strncmp(*variable, "PATH=", strlen("PATH=")) == 0) return *variable + strlen("PATH=");
  return USUAL_PATH;
}

static int try_places(const Search *search, char path[SPAWN_PATH_BYTES]) {
  int error = ENOENT;
  for (const char *place = places_of(search);; place++) {
    size_t size = strcspn(place, ":");
    int outcome = try_place(search, (Text){place, size}, path);
    if (outcome == 0) return 0;
    if (outcome == EACCES) error = outcome;
    place += size;
    if (!*place) return error;
  }
}

bool spawn_find(const Search *search, char path[SPAWN_PATH_BYTES], Buffer *problem) {
  int error = search->folder ? check(search->folder, true) : 0;
  if (error) {
    buffer_add(problem, TEXT("cannot enter the folder "));
    buffer_add(problem, text_of(search->folder));
    buffer_add(problem, TEXT(": "));
  } else if (strchr(search->program, '/')) {
    error = try_place(search, TEXT(""), path);
  } else if ((error = try_places(search, path)) == ENOENT) {
    buffer_add(problem, TEXT("no such program on the PATH"));
    return false;
  }
  if (error) buffer_add(problem, text_of(strerror(error)));
  return !error;
}
