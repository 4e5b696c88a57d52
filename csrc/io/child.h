// A child process, from its start until nothing of it is left. Each has a thread that feeds it,
// reads it and ends it, so none of that waits for Lua. The I/O thread would not do: a child's
// output is copied to the host's streams, and a slow disk behind those must not hold up requests.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "io/child_output.h"
#include "io/child_timetable.h"
#include "os/guard.h"
#include "os/wakeup.h"
#include "protocol/lines.h"

// A child that is Lua has a link to its parent: it reads descriptor 3 and writes descriptor 4.
// lua/synapsys/child/link.lua says what passes.
enum { CHILD_STDOUT, CHILD_STDERR, CHILD_REPORTS, CHILD_OUTPUTS };

typedef enum {
  ROUTE_INHERIT, // the host's own stream
  ROUTE_FILE,
  ROUTE_LOG,   // the run's log, and the host's stream
  ROUTE_KEEP,  // for Lua at the end
  ROUTE_QUEUE, // for Lua as it comes; the child waits while Lua is behind
} Route;

typedef enum { CANCEL_STOP, CANCEL_SHUTDOWN, CANCEL_TIMEOUT, CANCEL_OTHER } CancelReason;

// Called on the child's thread.
typedef struct ChildLog {
  void (*write)(struct ChildLog *log, Stream stream, Text bytes);
  void (*say)(struct ChildLog *log, Stream stream, Text whole_lines);
} ChildLog;

typedef struct {
  Launch launch; // without its descriptors
  Route routes[2];
  const char *files[2];
  Text input; // for stdin, or for the link if there is one; NULL data for none
  bool inherits_stdin, linked, holds_context;
  bool spares_background; // what is left when the program exits by itself is left alone
  double grace;
  size_t max_bytes; // of a stream that is kept, and of one report
  ChildLog *log;
} ChildPlan;

typedef struct {
  bool over;
  Ending ending;
  bool signalled;   // by us, while the program ran
  int overflowed;   // the output that passed max_bytes, or -1
  bool lost_output; // for want of memory
} ChildState;

typedef struct {
  ChildPlan plan; // only its numbers, flags and log outlast child_start
  pthread_t thread;
  bool has_thread;
  Wakeup to_thread, to_host; // the two directions of one socket pair

  // The thread's own.
  Spawned spawned;
  Lifeline lifeline;
  Output outputs[CHILD_OUTPUTS];
  Unshared input_pipe;

  // Set without the lock, since the roster's may be held.
  atomic_uint cancels; // a bit for each reason that the thread is yet to see
  _Atomic double deadline;

  pthread_mutex_t lock;
  Timetable timetable;
  Buffer input, queues[CHILD_OUTPUTS];
  size_t fed; // of `input`
  double abandoned_at;
  ChildState state;
} Child;

// From the host's thread. On failure it adds the cause to `problem`. Call child_close either way.
bool child_start(Child *child, const ChildPlan *plan, Buffer *problem);

// From any thread; neither takes a lock.
void child_cancel(Child *child, CancelReason reason);
void child_end_by(Child *child, double deadline);

// Takes what is queued for Lua; the caller frees it. After this `to_host` rings at the next news.
ChildState child_take(Child *child, Buffer taken[CHILD_OUTPUTS]);

// Kills what is still alive, and waits only briefly for it to die.
void child_close(Child *child);

// The thread's work, and its handling of one output that is ready.
void child_tend(Child *child);
void child_pass_on(Child *child, int index, bool all);
