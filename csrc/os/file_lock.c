#include "os/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/backend.h"
#include "os/descriptor.h"

static int open_and_touch(const char *path) {
  int file = descriptor_above_stdio(open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (file >= 0) futimens(file, NULL);
  return file;
}

#if OS_LINUX

// Each lock is one byte of the same empty file.
int file_lock_try(const char *path, int64_t number) {
  struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)number, .l_len = 1};
  int file = open_and_touch(path);
  return file >= 0 && fcntl(file, F_OFD_SETLK, &byte) == 0 ? file : descriptor_abandon(file);
}

#else

// POSIX's locks on bytes belong to a process, and go with any close. So each lock is a whole file.
int file_lock_try(const char *path, int64_t number) {
  char own_path[PATH_MAX];
  if (snprintf(own_path, sizeof own_path, "%s.%" PRId64, path, number) >= PATH_MAX) {
    errno = ENAMETOOLONG;
    return -1;
  }
  int file = open_and_touch(own_path);
  return file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 ? file : descriptor_abandon(file);
}

#endif
