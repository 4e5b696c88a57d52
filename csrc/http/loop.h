// A native thread that drives libcurl. It never touches a lua_State.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "http/lookups.h"
#include "http/transfer.h"
#include "os/wakeup.h"

typedef struct {
  void (*turn)(void *owner);    // repeated until loop_stop; each call ends in loop_wait
  void (*wind_up)(void *owner); // aborts and closes the owner's transfers
  void (*release)(void *owner); // drops the thread's reference, as its last act
} LoopOwner;

typedef struct {
  const LoopOwner *methods;
  void *owner;
  pthread_t thread;
  Wakeup wakeup;
  bool started; // the host's thread alone reads and writes this
  atomic_bool stopping;
  CURLM *multi;
  Lookups lookups;
  List transfers;   // the active ones
  bool has_settled; // a transfer has ended since the owner last looked
} Loop;

// From the host's thread, in this order. The two that can fail set errno.
void loop_init(Loop *loop);
bool loop_open(Loop *loop);
bool loop_start(Loop *loop, const LoopOwner *methods, void *owner);
void loop_wake(Loop *loop);

// Ends the thread. One that is stuck in a library is left behind, to clean up when it can.
void loop_stop(Loop *loop);

// When the last reference to the owner goes.
void loop_free(Loop *loop);

// From the loop's thread. A transfer that cannot be sent is `done` before loop_send returns.
void loop_send(Loop *loop, Transfer *transfer);
void loop_abort(Loop *loop, Transfer *transfer);

// Drives transfers until one ends, the deadline passes, loop_wake is called or a descriptor is
// ready. It fills in descriptors[0] itself.
void loop_wait(Loop *loop, double deadline, struct curl_waitfd *descriptors, unsigned count);
