// Reaches all that a program has started, and has it killed if the host dies, even by SIGKILL.
#pragma once

#include "os/spawn.h"
#include "os/unshared.h"

// A pipe that only the host holds open, so that it breaks however the host ends.
typedef struct {
  int reader;
  Unshared writer;
  Spawned watcher; // where the kernel cannot act on the break by itself
} Lifeline;

#define LIFELINE_CLOSED ((Lifeline){.reader = -1, .writer = UNSHARED_CLOSED})

// Open it before the spawn and tie it straight after. Both set errno when they fail.
bool lifeline_open(Lifeline *lifeline);
bool lifeline_tie(Lifeline *lifeline, pid_t group);

// Kills nothing.
void lifeline_close(Lifeline *lifeline);

// Signals the leader's process group. On Linux it also finds the rest of its session, since tools
// such as `timeout` move to a group of their own. Signal 0 only asks. False if nobody is left.
bool family_signal(pid_t leader, int signal);

// Whether any of them is at work or reads a pipe, as a filter does. Where that cannot be seen,
// whether any is left.
bool family_may_be_finishing(pid_t leader);

// Kills all but the leader, where they can be told apart. False if it killed nobody.
bool family_kill_followers(pid_t leader);

// A quick look, which misses those who have left the group.
bool group_is_empty(pid_t leader);
