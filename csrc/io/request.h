// A wait for a body's HTTP request. So many go at once that they hold at most half of the
// descriptors that the process may have, and the rest wait their turn.
#pragma once

#include "io/request_files.h"
#include "io/waits.h"

typedef struct {
  Wait wait;
  Transfer transfer;
  RequestFiles files;
  double deadline;
  Buffer headers;  // the final reply's, as they came
  Failure failure; // no cause if there is a response

  Link link; // in the queue
  Timer patience;
  bool sending;
} Request;

extern const WaitKind REQUEST_KIND;

// Before it is submitted. Check `transfer.broken` after setting the rest up.
void request_open(Request *request, const char *url, const HttpOptions *options, size_t max_bytes);
