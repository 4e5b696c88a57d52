#include "protocol/batch_size.h"

enum { CAUTIOUS_LINES = 100 };

static size_t least(size_t a, size_t b) {
  return a < b ? a : b;
}

void batch_size_update(BatchSize *size, BeatResult result, size_t lines_sent) {
  size_t cautious = least(CAUTIOUS_LINES, size->most);
  if (result == BEAT_DELIVERED) {
    size->lines = least(size->lines ? 2 * size->lines : 1, size->most);
    if (size->lines == size->most) size->size_is_suspect = false;
  } else if (lines_sent == 0) {
    // It failed without any logs, so they are not the cause.
    size->lines = cautious;
    size->size_is_suspect = false;
  } else if (result == BEAT_FAILED) {
    size->lines = least(size->lines, cautious);
  } else {
    size->lines = lines_sent > cautious ? cautious : lines_sent / 2;
    size->size_is_suspect = true;
  }
}
