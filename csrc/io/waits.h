// What the native thread waits for on Lua's behalf: a descriptor, a moment or an HTTP request.
// So every host needs to watch only the worker's one descriptor.
#pragma once

#include <poll.h>

#include "http/loop.h"
#include "worker/roster.h"

typedef struct Waits Waits;

typedef struct {
  Transfer transfer;
  Buffer headers; // the final reply's, as they came
  Failure failure;
} Request;

typedef struct {
  atomic_int references;
  atomic_bool cancelled;
  int id;
  Waits *waits;
  Link link; // submitted, then active, then among the roster's finished waits

  Request *request; // or NULL, and then it ends at whichever of these comes first:
  int descriptor;   // or -1
  short events;
  double deadline;
} Wait;

struct Waits {
  Loop *loop;
  Roster *roster;
  List submitted; // under the roster's lock
  List active;    // the rest is the native thread's
  Buffer curl_descriptors, poll_descriptors;
};

// NULL without memory. The caller holds the one reference.
Wait *wait_new(int id, bool is_request);
void wait_release(Wait *wait);

void waits_init(Waits *waits, Loop *loop, Roster *roster);
void waits_free(Waits *waits);

// From the host's thread. A cancelled wait may still be reported, if it had just ended.
void waits_submit(Waits *waits, Wait *wait);
void waits_cancel(Waits *waits, Wait *wait);

// From the native thread: loop_wait, with every wait taken care of.
void waits_turn(Waits *waits, double deadline);
void waits_abort(Waits *waits);
