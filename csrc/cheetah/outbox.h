// A Cheetah client's native side: the message queue, and the thread that posts and retries.
#pragma once

#include "cheetah/message_queue.h"
#include "http/outage.h"
#include "io/sender.h"

enum { LANES = 4 };

typedef struct Outbox Outbox;

// Carries one message at a time, of any stream.
typedef struct {
  Outbox *outbox;
  Transfer transfer;
  Message *message;
  double retries_from; // it takes only new messages until then
} Lane;

struct Outbox {
  atomic_int references;
  unsigned generation;
  Reactor reactor;

  Sender sender; // these four are the native thread's
  Lane lanes[LANES];
  int failed_retries; // since no stream was failing
  unsigned jitter_seed;

  atomic_bool has_refused, outage_changed;
  pthread_mutex_t lock; // guards the rest
  MessageQueue queue;
  int64_t delivered;
  Failure last_failure; // no cause unless a stream is failing
  Outage outage;        // begins once several tries have failed
  Wakeup on_refusal;    // readable while a refusal or a changed outage waits to be collected
};

// Starts the thread. NULL, with errno, when it fails.
Outbox *outbox_new(const char *url, const HttpOptions *options, size_t max_bytes);

// Ends the thread, whatever is still queued, and gives up the caller's reference.
void outbox_close(Outbox *outbox);

PushResult outbox_push(Outbox *outbox, Text stream, Text text, Role role);

// The oldest message that the node refused for good, or NULL. The caller frees it.
Message *outbox_take_refused(Outbox *outbox);

// True, with the outage as it is now, if that has changed since the last call.
bool outbox_take_outage(Outbox *outbox, Outage *outage);
