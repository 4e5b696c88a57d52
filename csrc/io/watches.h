// Callbacks for descriptors that are ready. Any number of watches may share a descriptor.
#pragma once

#include "base/list.h"
#include "os/poller.h"

// Zeroed, apart from `ready`, before its first use.
typedef struct Watch {
  // Called on each turn while the descriptor is ready, has hung up or has failed, with poll's
  // events. It may be called when there turns out to be nothing to do.
  void (*ready)(struct Watch *watch, short events);
  int descriptor;
  short events;
  Link link;
} Watch;

typedef struct {
  Poller *poller;
  struct Watchers **by_descriptor;
  size_t capacity;
} Watches;

// Begins to watch for POLLIN, POLLOUT or both, or changes which. When it fails it sets errno, and
// the watch is off.
bool watches_set(Watches *watches, Watch *watch, int descriptor, short events);

// Before the descriptor is closed. Does nothing to a watch that is off.
void watches_clear(Watches *watches, Watch *watch);

// Passes on what the poller has reported. A callback may set, clear and free any watch.
void watches_notify(Watches *watches, int descriptor, short events);

void watches_free(Watches *watches);
