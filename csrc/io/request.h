// A wait for a body's HTTP request.
#pragma once

#include "io/waits.h"

typedef struct {
  Wait wait;
  Transfer transfer;
  Buffer headers; // the final reply's, as they came
  Failure failure;
} Request;

extern const WaitKind REQUEST_KIND;
