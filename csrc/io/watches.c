#include "io/watches.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct Watchers {
  List list;
  int readers, writers;
  short armed;
} Watchers;

static bool make_room(Watches *watches, size_t index) {
  if (index < watches->capacity) return true;
  size_t capacity = 2 * index + 1;
  Watchers **grown = realloc(watches->by_descriptor, capacity * sizeof(Watchers *));
  if (!grown) return false;
  memset(grown + watches->capacity, 0, (capacity - watches->capacity) * sizeof(Watchers *));
  watches->by_descriptor = grown;
  watches->capacity = capacity;
  return true;
}

static Watchers *watchers_of(Watches *watches, int descriptor) {
  if (!make_room(watches, (size_t)descriptor)) return NULL;
  Watchers **place = &watches->by_descriptor[descriptor];
  if (!*place && (*place = calloc(1, sizeof **place))) list_init(&(*place)->list);
  return *place;
}

static void count(Watchers *watchers, const Watch *watch, int change) {
  if (watch->events & POLLIN) watchers->readers += change;
  if (watch->events & POLLOUT) watchers->writers += change;
}

static short wanted_by(const Watchers *watchers) {
  return (short)((watchers->readers ? POLLIN : 0) | (watchers->writers ? POLLOUT : 0));
}

static bool arm(Watches *watches, Watchers *watchers, int descriptor) {
  if (!poller_arm(watches->poller, descriptor, wanted_by(watchers))) return false;
  watchers->armed = wanted_by(watchers);
  return true;
}

// It arms even what seems armed, since the number may have passed to another file.
bool watches_set(Watches *watches, Watch *watch, int descriptor, short events) {
  if (watch->descriptor != descriptor) watches_clear(watches, watch);
  errno = EBADF;
  Watchers *watchers = descriptor >= 0 ? watchers_of(watches, descriptor) : NULL;
  if (!watchers) return false;
  if (watch->link.next) count(watchers, watch, -1);
  watch->descriptor = descriptor;
  watch->events = events;
  count(watchers, watch, 1);
  list_append(&watchers->list, &watch->link);
  if (arm(watches, watchers, descriptor)) return true;
  int error = errno;
  watches_clear(watches, watch);
  errno = error;
  return false;
}

void watches_clear(Watches *watches, Watch *watch) {
  if (!watch->link.next) return;
  Watchers *watchers = watches->by_descriptor[watch->descriptor];
  list_remove(&watch->link);
  count(watchers, watch, -1);
  if (wanted_by(watchers) || !watchers->armed) return;
  poller_disarm(watches->poller, watch->descriptor);
  watchers->armed = 0;
}

void watches_notify(Watches *watches, int descriptor, short events) {
  Watchers *watchers = watches->by_descriptor[descriptor];
  watchers->armed = 0;
  List untold;
  list_init(&untold);
  for (Link *link; (link = list_shift(&watchers->list));) list_append(&untold, link);
  for (Link *link; (link = list_shift(&untold));) {
    list_append(&watchers->list, link);
    Watch *watch = LIST_ITEM(link, Watch, link);
    short concerning = (short)(events & (watch->events | POLLERR | POLLHUP | POLLNVAL));
    if (concerning) watch->ready(watch, concerning);
  }
  if (wanted_by(watchers) & ~watchers->armed) arm(watches, watchers, descriptor);
}

void watches_free(Watches *watches) {
  for (size_t i = 0; i < watches->capacity; i++) free(watches->by_descriptor[i]);
  free(watches->by_descriptor);
  poller_free(watches->poller);
  *watches = (Watches){0};
}
