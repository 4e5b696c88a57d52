// A native thread that runs callbacks: for descriptors, for timers, and for jobs that other threads
// hand to it. It never touches a lua_State. A turn runs a bounded number of each kind, so a
// callback should do a bounded amount too, such as one read.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "io/timers.h"
#include "io/watches.h"
#include "os/wakeup.h"

// The structure that a watch, a timer or a job is a member of.
#define OWNER_OF(member_pointer, Type, member) LIST_ITEM(member_pointer, Type, member)

// Zeroed, apart from `run`, before its first use.
typedef struct Job {
  void (*run)(struct Job *job);
  Link link;
} Job;

typedef struct {
  double (*advance)(void *owner); // optional: begins each turn, and says when the next is due
  void (*wind_up)(void *owner);   // after the last turn: ends all that is under way
  void (*release)(void *owner);   // drops the thread's reference, as its last act
} ReactorOwner;

typedef struct {
  Watches watches; // these two are for the reactor's own thread
  Timers timers;

  const ReactorOwner *methods;
  void *owner;
  pthread_t thread;
  Wakeup wakeup; // a ring brings on a turn
  bool started;  // the host's thread alone reads and writes this
  atomic_bool stopping;
  atomic_uint sleeps; // odd during one

  pthread_mutex_t lock;
  List jobs;
  bool asleep;
} Reactor;

// From the host's thread, in this order. The two that can fail set errno, and may be tried again.
void reactor_init(Reactor *reactor);
bool reactor_open(Reactor *reactor);
bool reactor_start(Reactor *reactor, const ReactorOwner *methods, void *owner);

// From any thread. Jobs run in order, and all that were posted before reactor_stop do run. False
// if the job was waiting already, and so will run only once.
bool reactor_post(Reactor *reactor, Job *job);

// After posting a job that clears a watch: returns once closing its descriptor frees the port.
void reactor_let_go(Reactor *reactor);

// From any thread: brings on a turn, and with it `advance`.
void reactor_wake(Reactor *reactor);

// Ends the thread. One that is stuck in a library is left behind, to clean up when it can.
void reactor_stop(Reactor *reactor);

// When the last reference to the owner goes.
void reactor_free(Reactor *reactor);
