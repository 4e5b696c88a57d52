// A lock between processes that the kernel releases when its holder dies.
#pragma once

#include <stdint.h>

// Takes one of the numbered locks that go by a path, without waiting. Returns the descriptor that
// holds it until it is closed, or -1 with errno set: to EAGAIN if it is held already, even by this
// process. Each try touches the file, so that a cleaner of old temporary files spares it.
int file_lock_try(const char *path, int64_t number);
