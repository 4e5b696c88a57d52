#include "os/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/backend.h"
#include "os/descriptor.h"
#include "os/random.h"

#define OWN_DESCRIPTORS "/proc/self/fd"

static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

static char *name_beside(const char *target) {
  unsigned long long bits;
  size_t size = strlen(target) + sizeof ".synapsys-" + 2 * sizeof bits;
  char *name = random_fill(&bits, sizeof bits) ? malloc(size) : NULL;
  if (name) snprintf(name, size, "%.*s.synapsys-%016llx", folder_length(target), target, bits);
  return name;
}

// Not every file system can.
static int create_nameless(const Draft *draft, mode_t mode) {
  int descriptor = -1;
#if OS_LINUX
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s.", folder_length(draft->target), draft->target);
  if (access(OWN_DESCRIPTORS, X_OK) == 0)
    descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
#endif
  (void)draft;
  (void)mode;
  return descriptor;
}

static bool create(Draft *draft, mode_t mode) {
  int descriptor = create_nameless(draft, mode);
  if (descriptor < 0) {
    descriptor = open(draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    draft->named = descriptor >= 0;
  }
  draft->descriptor = descriptor_above_stdio(descriptor);
  return draft->descriptor >= 0;
}

bool draft_open(Draft *draft, const char *path) {
  struct stat old;
  bool replaces = stat(path, &old) == 0;
  if (!replaces && errno != ENOENT) return false;
  if (replaces && !S_ISREG(old.st_mode)) {
    errno = S_ISDIR(old.st_mode) ? EISDIR : EINVAL;
    return false;
  }
  char real[PATH_MAX];
  if (replaces && !realpath(path, real)) return false;
  *draft = (Draft){.descriptor = -1, .target = strdup(replaces ? real : path)};
  if (!draft->target || !(draft->name = name_beside(draft->target)) ||
      !create(draft, replaces ? 0600 : 0666))
    return false;
  if (!replaces) return true;
  // What the old group was allowed is not for another group.
  bool same_group = fchown(draft->descriptor, old.st_uid, old.st_gid) == 0 ||
                    fchown(draft->descriptor, (uid_t)-1, old.st_gid) == 0;
  fchmod(draft->descriptor, old.st_mode & (same_group ? 0777 : 0707));
  return true;
}

bool draft_write(Draft *draft, Text bytes) {
  while (bytes.size > 0) {
    ssize_t written = write(draft->descriptor, bytes.data, bytes.size);
    if (written < 0) return false;
    bytes = (Text){bytes.data + written, bytes.size - (size_t)written};
  }
  return true;
}

bool draft_publish(Draft *draft) {
  if (!draft->named) {
    char own[sizeof OWN_DESCRIPTORS + 16];
    snprintf(own, sizeof own, OWN_DESCRIPTORS "/%d", draft->descriptor);
    if (linkat(AT_FDCWD, own, AT_FDCWD, draft->name, AT_SYMLINK_FOLLOW) != 0) return false;
    draft->named = true;
  }
  int closed = close(draft->descriptor); // a network file system may say only now that it is full
  draft->descriptor = -1;
  if (closed != 0 || rename(draft->name, draft->target) != 0) return false;
  draft->named = false;
  return true;
}

void draft_close(Draft *draft) {
  if (!draft->target) return;
  if (draft->named) unlink(draft->name);
  if (draft->descriptor >= 0) close(draft->descriptor);
  free(draft->name);
  free(draft->target);
  *draft = (Draft){0};
}
