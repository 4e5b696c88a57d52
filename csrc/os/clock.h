// Times and durations are seconds. Only log timestamps use the wall clock.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "os/backend.h"

#define NEVER HUGE_VAL

// The coarse clocks cost a fifth as much to read, and lag by a kernel tick: 10 ms at most.
#if OS_LINUX
#define COARSE_STEADY_CLOCK CLOCK_MONOTONIC_COARSE
#define COARSE_WALL_CLOCK CLOCK_REALTIME_COARSE
#else
#define COARSE_STEADY_CLOCK CLOCK_MONOTONIC
#define COARSE_WALL_CLOCK CLOCK_REALTIME
#endif

static inline double clock_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline bool clock_is_before(double moment) {
  struct timespec coarse;
  clock_gettime(COARSE_STEADY_CLOCK, &coarse);
  return (double)coarse.tv_sec + (double)coarse.tv_nsec * 1e-9 + 0.05 < moment ||
         clock_now() < moment;
}

static inline int64_t clock_wall_ms(void) {
  struct timespec now;
  clock_gettime(COARSE_WALL_CLOCK, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// The next two clamp to what system calls take: from nothing to about 23 days.
static inline struct timespec clock_span(double seconds) {
  seconds = fmin(fmax(seconds, 0), 2e6);
  return (struct timespec){(time_t)seconds, (long)((seconds - floor(seconds)) * 1e9)};
}

static inline int clock_span_ms(double seconds) {
  return (int)ceil(fmin(fmax(seconds, 0), 2e6) * 1000);
}
