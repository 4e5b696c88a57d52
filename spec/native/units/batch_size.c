#include "protocol/batch_size.h"

#include "units.h"

static BatchSize size = {5000, 5000, false};

static size_t after(BeatResult result) {
  batch_size_update(&size, result, size.lines);
  return size.lines;
}

static void falls_and_doubles(void) {
  CHECK(after(BEAT_FAILED) == 100, "a failure brings it to 100");
  CHECK(after(BEAT_FAILED) == 100, "a plain failure takes it no lower");
  CHECK(batch_size_final(&size) == 5000, "the final beat need not hold back");
  for (size_t lines = 200; lines < 5000; lines *= 2) CHECK(after(BEAT_DELIVERED) == lines, "twice");
  CHECK(after(BEAT_DELIVERED) == 5000, "it stops at the limit");
}

static void halves_when_size_is_to_blame(void) {
  CHECK(after(BEAT_TOO_LARGE) == 100, "first it falls to 100");
  CHECK(after(BEAT_TOO_LARGE) == 50, "a 413 halves it");
  CHECK(after(BEAT_TIMED_OUT) == 25, "a timeout after sending halves it");
  CHECK(batch_size_final(&size) == 25, "the final beat holds back too");
  while (size.lines > 1) after(BEAT_TIMED_OUT);
  CHECK(after(BEAT_TIMED_OUT) == 0, "in the end a beat goes without logs");
  CHECK(after(BEAT_DELIVERED) == 1, "and it grows again from there");
}

static void forgives_the_logs(void) {
  size = (BatchSize){0, 5000, true};
  CHECK(after(BEAT_TIMED_OUT) == 100, "a beat that failed without logs was not too large");
  size = (BatchSize){20, 20, false};
  CHECK(after(BEAT_FAILED) == 20, "it never passes a lower limit");
}

const Unit batch_size_units[] = {
    {"the batch falls to 100 lines after a failure, then doubles", falls_and_doubles},
    {"the batch halves only after a 413 or a timeout", halves_when_size_is_to_blame},
    {"the batch recovers when beats fail without it", forgives_the_logs},
    {0},
};
