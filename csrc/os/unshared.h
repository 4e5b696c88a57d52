// The writing end of a pipe, kept from the host's forks. A copy in one that does not exec would
// hide from the reader that the pipe has ended.
#pragma once

#include "base/list.h"

typedef struct {
  int descriptor; // or -1
  Link link;
} Unshared;

#define UNSHARED_CLOSED ((Unshared){.descriptor = -1})

// Returns the reading end, or -1 with errno. The writer must stay where it is until it is closed.
int unshared_pipe(Unshared *writer);

// Does nothing to one that is closed.
void unshared_close(Unshared *writer);
