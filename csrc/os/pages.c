#include "os/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORTH_A_CALL = 32768 };

// Only a hint, for the whole pages inside the block.
static void advise(char *block, size_t size, int advice) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)block % page;
  if (size >= skipped + page) madvise(block + skipped, (size - skipped) / page * page, advice);
}

void *pages_allocate(size_t size) {
  void *block = malloc(size);
#ifdef MADV_POPULATE_WRITE
  if (block && size >= WORTH_A_CALL) advise(block, size, MADV_POPULATE_WRITE);
#endif
  return block;
}

void pages_free(void *block, size_t size) {
  advise(block, size, MADV_DONTNEED);
  free(block);
}
