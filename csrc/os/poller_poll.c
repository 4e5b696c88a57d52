// Works everywhere, at a cost for each wait that grows with the number of descriptors.
#include "os/backend.h"
#include "os/poller.h"

#if !OS_LINUX

#include <stdlib.h>

#include "base/buffer.h"
#include "os/clock.h"

const bool POLLER_HOLDS_FILES = true;

struct Poller {
  Buffer armed; // of struct pollfd, the standing one first
};

static struct pollfd *first_of(const Poller *poller) {
  return (struct pollfd *)poller->armed.data;
}

static struct pollfd *end_of(const Poller *poller) {
  return (struct pollfd *)(poller->armed.data + poller->armed.size);
}

static bool append(Poller *poller, int descriptor, short events) {
  if (!buffer_reserve(&poller->armed, sizeof(struct pollfd))) return false;
  *end_of(poller) = (struct pollfd){descriptor, events, 0};
  poller->armed.size += sizeof(struct pollfd);
  return true;
}

Poller *poller_new(int standing) {
  Poller *poller = calloc(1, sizeof *poller);
  if (poller && append(poller, standing, POLLIN)) return poller;
  free(poller);
  return NULL;
}

void poller_free(Poller *poller) {
  if (poller) buffer_free(&poller->armed);
  free(poller);
}

bool poller_arm(Poller *poller, int descriptor, short events) {
  poller_disarm(poller, descriptor);
  return append(poller, descriptor, events);
}

void poller_disarm(Poller *poller, int descriptor) {
  struct pollfd *kept = first_of(poller) + 1, *end = end_of(poller);
  for (const struct pollfd *entry = kept; entry < end; entry++)
    if (entry->fd != descriptor) *kept++ = *entry;
  poller->armed.size = (size_t)((char *)kept - poller->armed.data);
}

// Those that are armed again go to the back, so that each gets its turn.
int poller_wait(Poller *poller, struct pollfd ready[POLLER_BATCH], double seconds) {
  struct pollfd *first = first_of(poller);
  if (poll(first, (nfds_t)(end_of(poller) - first), clock_span_ms(seconds)) <= 0) return 0;
  int count = 0;
  for (const struct pollfd *entry = first; entry < end_of(poller) && count < POLLER_BATCH; entry++)
    if (entry->revents) ready[count++] = *entry;
  for (int i = 0; i < count; i++) poller_disarm(poller, ready[i].fd);
  return count;
}

#endif
