// How many lines the next beat may carry, so that logs never cost the worker its commands.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  BEAT_DELIVERED,
  BEAT_FAILED,
  BEAT_TOO_LARGE, // a 413
  BEAT_TIMED_OUT, // after the request was sent
} BeatResult;

typedef struct {
  size_t lines, most;
  bool size_is_suspect; // since the batch was last at its largest
} BatchSize;

void batch_size_update(BatchSize *size, BeatResult result, size_t lines_sent);

// The final beat is the last chance, so it holds back only if size has been a problem.
static inline size_t batch_size_final(const BatchSize *size) {
  return size->size_is_suspect ? size->lines : size->most;
}
