// Timers in order of time: a pairing heap whose links live inside them, so setting one cannot fail.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Zeroed, apart from `due`, before its first use.
typedef struct Timer {
  void (*due)(struct Timer *timer);
  double at;
  struct Timer *child, *sibling;
  struct Timer **place; // what points to it; NULL unless it is set
} Timer;

typedef struct {
  Timer *earliest;
} Timers;

// Sets the timer, or moves one that is set already.
void timers_set(Timers *timers, Timer *timer, double at);

// Does nothing to a timer that is not set.
void timers_clear(Timers *timers, Timer *timer);

static inline bool timer_is_set(const Timer *timer) {
  return timer->place != NULL;
}
