// Lets one thread wake another that sleeps in poll. Safe to ring from a signal handler.
#pragma once

#include <stdbool.h>

// A socket pair rather than a pipe, because a socket can be written without risking SIGPIPE.
typedef struct {
  int listener, ringer;
} Wakeup;

#define WAKEUP_CLOSED ((Wakeup){-1, -1})

bool wakeup_open(Wakeup *wakeup);
void wakeup_close(Wakeup *wakeup);
void wakeup_ring(int ringer);
void wakeup_clear(const Wakeup *wakeup);

// If the host has closed a standard stream, a new descriptor takes its number and would receive
// the host's output. Returns one that cannot, or -1; the one given is used up either way.
int descriptor_above_stdio(int descriptor);

// Waits for the poll events, for at most `seconds`. An error or a hang-up counts as ready.
bool descriptor_wait(int descriptor, short events, double seconds);
