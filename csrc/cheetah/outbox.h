// A Cheetah client's native side: the message queue, and the thread that posts and retries.
#pragma once

#include "cheetah/message_queue.h"
#include "http/loop.h"

typedef struct Outbox Outbox;

typedef struct {
  Outbox *outbox;
  Transfer transfer;
  Message *message; // being sent or waiting for its retry
  double retry_at, backoff;
} Lane;

struct Outbox {
  atomic_int references;
  unsigned generation;
  Loop loop;

  Lane lanes[LANES]; // the native thread's, as is the seed
  unsigned jitter_seed;

  atomic_bool has_refused, outage_changed;
  pthread_mutex_t lock; // guards the rest
  MessageQueue queue;
  int64_t delivered;
  Failure last_failure; // no cause once a message has got through since
  Failure outage;       // no cause unless a message has failed several times and still waits
  Wakeup on_refusal;    // readable while a refusal or a changed outage waits to be collected
};

typedef enum { PUSH_QUEUED, PUSH_FULL, PUSH_NO_MEMORY } PushResult;

// Starts the thread. NULL, with errno, when it fails.
Outbox *outbox_new(const char *url, const HttpOptions *options, size_t max_bytes);

// Ends the thread, whatever is still queued, and gives up the caller's reference.
void outbox_close(Outbox *outbox);

PushResult outbox_push(Outbox *outbox, Text stream, Text text, bool expendable);

// The oldest message that the node refused for good, or NULL. The caller frees it.
Message *outbox_take_refused(Outbox *outbox);

// True, with the outage as it is now, if that has changed since the last call.
bool outbox_take_outage(Outbox *outbox, Failure *outage);
