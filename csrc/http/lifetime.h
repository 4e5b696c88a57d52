// Keeps native threads safe from two things that a host may do at any time: fork and exit.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

// Prepares libcurl and the guards, once for the whole program. False if that failed.
bool lifetime_prepare(void);

// Rises in the child at each fork. An object from an earlier generation has lost its thread and
// may hold a lock for ever, so it must not be used or even freed.
extern atomic_uint fork_generation;

static inline bool is_inherited(unsigned generation) {
  return generation != atomic_load_explicit(&fork_generation, memory_order_relaxed);
}

// Around a native thread's use of libcurl. exit() tears TLS down under a running thread, so it
// waits for those inside, and holds back those that arrive later.
void lifetime_enter(void);
void lifetime_leave(void);

// Between two pieces of work. Never returns once the process is exiting.
void lifetime_give_way(void);

// Leaves when the thread has ended, which is after the TLS library has freed its part of it.
void lifetime_leave_with_thread(void);
