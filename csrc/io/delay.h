// A wait for a moment.
#pragma once

#include "io/waits.h"

typedef struct {
  Wait wait;
  double until;
  Timer timer;
} Delay;

extern const WaitKind DELAY_KIND;
