#include "os/unshared.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "os/descriptor.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // nothing else is locked under it
static List writers = {&writers, &writers};

static void take_lock(void) {
  pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
  pthread_mutex_unlock(&lock);
}

static void close_writer(Unshared *writer) {
  list_remove(&writer->link);
  close(writer->descriptor);
  writer->descriptor = -1;
}

static void after_fork_in_child(void) {
  while (!list_is_empty(&writers)) close_writer(LIST_ITEM(writers.next, Unshared, link));
  drop_lock();
}

static void watch_for_forks(void) {
  pthread_atfork(take_lock, drop_lock, after_fork_in_child);
}

int unshared_pipe(Unshared *writer) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_forks);
  int ends[2];
  take_lock();
  bool opened = descriptor_pipe(ends);
  int error = errno;
  if (opened) {
    writer->descriptor = ends[1];
    list_append(&writers, &writer->link);
  }
  drop_lock();
  errno = error;
  return opened ? ends[0] : -1;
}

void unshared_close(Unshared *writer) {
  if (writer->descriptor < 0) return;
  take_lock();
  close_writer(writer);
  drop_lock();
}
