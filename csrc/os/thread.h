// Threads that live in someone else's program.
#pragma once

#include <pthread.h>

// Starts a thread that takes none of the host's signals. Returns 0, or an error number.
int thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);
