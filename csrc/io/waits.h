// The I/O thread, and what it waits for on Lua's behalf: a descriptor, a moment, an HTTP request or
// a child. So every host needs to watch only the worker's one descriptor. The thread starts with
// the first wait.
#pragma once

#include "io/reactor.h"
#include "io/sender.h"

typedef struct Wait Wait;
typedef struct Waits Waits;

// Each kind of wait is a structure whose first member is a Wait.
typedef struct {
  size_t size;
  void (*begin)(Wait *wait);   // on the I/O thread; leads to wait_finish, at once or later
  void (*stop)(Wait *wait);    // there, once, when a wait that began finishes or is cancelled
  void (*destroy)(Wait *wait); // optional: frees what it holds, on either thread, begun or not
} WaitKind;

struct Wait {
  const WaitKind *kind;
  Waits *waits;
  int id;
  atomic_int references;
  atomic_bool cancelled;
  bool begun, under_way; // the I/O thread's
  Job job;
  Link link; // among those under way, then the finished, and then the owner's to use
};

typedef struct {
  void (*report)(void *owner, List *finished); // takes the waits, and a reference with each
  void (*retain)(void *owner);                 // the thread holds a reference to the owner
  void (*release)(void *owner);
} WaitsOwner;

// What the requests share.
typedef struct {
  Sender sender;
  size_t sending, most_sending;
  List queue; // those that wait their turn
  Timer turn, rest;
} Requests;

// What the waits for descriptors share.
typedef struct {
  List unchecked, checked; // by the search for descriptors that have been closed
  Timer search;
  Job doubt;
  atomic_bool trusted; // there are some, and no Lua has run since the last search began
} Polls;

struct Waits {
  const WaitsOwner *methods;
  void *owner;
  Reactor reactor;
  List under_way, finished;
  Timer report; // those that finish in one turn cost Lua one waking
  Requests requests;
  Polls polls;
};

// Zeroed, or NULL without memory. The caller holds the one reference.
Wait *wait_new(const WaitKind *kind, int id);
void wait_release(Wait *wait);

// From the I/O thread. Stops the wait and reports it to Lua, after which it must not be touched.
void wait_finish(Wait *wait);

// From the host's thread, as is the rest.
void waits_init(Waits *waits, const WaitsOwner *methods, void *owner);

// Makes sure that the thread runs, for work that is posted to its reactor. Sets errno if it fails.
bool waits_start(Waits *waits);

// Sets errno if it fails.
bool waits_submit(Waits *waits, Wait *wait);

// A cancelled wait may still be reported, if it had just finished.
void wait_cancel(Wait *wait);

// Stops every wait, and ends the thread for good.
void waits_close(Waits *waits);

// When the last reference to the owner goes.
void waits_free(Waits *waits);
