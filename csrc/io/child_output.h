// One pipe from a child, and what has been read from it but not yet passed on.
#pragma once

#include <poll.h>

#include "base/buffer.h"

typedef struct {
  int pipe; // -1 once it has ended
  int echo; // the worker's own stream that gets a copy, or -1
  Buffer held;
  size_t echoed; // of `held`
} Output;

// Adds what the pipe has to `held`, and returns that part. With `all` it reads until the pipe is
// empty, but no more than a pipe can hold, since somebody may still be writing.
Text output_read(Output *output, bool all);

// Writes as much of `held` to the worker's stream as it takes without waiting.
void output_echo(Output *output);

static inline bool output_is_backed_up(const Output *output) {
  return output->echo >= 0 && output->held.size > 0;
}

// What to wait for. The child is not read while the worker's stream is full, and so it waits too.
struct pollfd output_watch(const Output *output);

// Hands a pipe that is still open to a `cat`, so that whoever holds it outlives the worker
// unharmed.
void output_bequeath(Output *output);

void output_close(Output *output);
