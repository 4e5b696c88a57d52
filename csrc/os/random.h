// The system's source of randomness.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/random.h> // where macOS declares getentropy
#include <unistd.h>

// At most 256 bytes. A failure sets errno.
static inline bool random_fill(void *bytes, size_t size) {
  return getentropy(bytes, size) == 0;
}
