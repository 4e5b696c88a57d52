// A wait for a descriptor that belongs to someone else, who may close it at any time.
#pragma once

#include <sys/types.h>

#include "io/waits.h"

typedef struct {
  Wait wait;
  int descriptor;
  short events;
  dev_t device; // with the inode, tells the file from a later one under the same number
  ino_t inode;
  Watch watch;
  Link link;
  int error; // once finished: 0 if it is ready, EBADF if it was closed
} Poll;

extern const WaitKind POLL_KIND;

// Before it is submitted. False if the descriptor is closed.
bool poll_aim(Poll *poll, int descriptor, short events);

// From the host's thread: Lua has run, and may have closed a descriptor that is being watched.
void polls_doubt(Waits *waits);
