// Waits on many descriptors at once: with epoll on Linux, and with poll elsewhere.
// One thread uses a poller. Events are poll's.
#pragma once

#include <poll.h>
#include <stdbool.h>

enum { POLLER_BATCH = 64 };

typedef struct Poller Poller;

// Whether a descriptor that another thread closes stays in use until poller_wait returns.
extern const bool POLLER_HOLDS_FILES;

// `standing` is reported whenever it is readable, with no arming. NULL, with errno, on failure.
Poller *poller_new(int standing);
void poller_free(Poller *poller);

// Asks for one report of the descriptor, in place of any earlier wish. One only, because epoll
// cannot be made to forget a descriptor that was closed while a copy of it lives on. Sets errno
// when it fails.
bool poller_arm(Poller *poller, int descriptor, short events);
void poller_disarm(Poller *poller, int descriptor);

// Fills in `fd` and `revents` for those that are ready, and returns their number.
int poller_wait(Poller *poller, struct pollfd ready[POLLER_BATCH], double seconds);
