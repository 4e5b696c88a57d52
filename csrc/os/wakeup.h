// Lets one thread wake another that sleeps in poll. Safe to ring from a signal handler.
#pragma once

#include <stdbool.h>

#include "os/descriptor.h"

// A socket pair rather than a pipe, because a socket can be written without risking SIGPIPE.
typedef struct {
  int listener, ringer;
} Wakeup;

#define WAKEUP_CLOSED ((Wakeup){-1, -1})

bool wakeup_open(Wakeup *wakeup);
void wakeup_close(Wakeup *wakeup);
void wakeup_ring(int ringer);
void wakeup_clear(const Wakeup *wakeup);
