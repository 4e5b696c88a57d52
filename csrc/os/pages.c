#include "os/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void pages_free(void *block, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)block % page;
  if (size >= skipped + page)
    madvise((char *)block + skipped, (size - skipped) / page * page, MADV_DONTNEED);
  free(block);
}
