// The bounded queue of Cheetah messages awaiting delivery. No I/O, clock, lock or Lua.
//
// A stream's messages go one at a time and in order. Streams take turns, and one whose message
// has failed stands aside until its retry is due, so it holds up no other.
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "io/timers.h"

typedef enum {
  ROLE_ESSENTIAL,  // is never dropped
  ROLE_EXPENDABLE, // gives way in a full queue
  ROLE_LATEST,     // expendable, and gives way to its stream's next latest or last message
  ROLE_LAST,       // essential
} Role;

typedef struct {
  Link link;       // in its stream, or among the refused
  Link in_order;   // among all that are queued
  Link expendable; // while it may give way to newer messages
  struct MessageStream *stream;
  int64_t serial;
  bool outdated; // it gives way if the try that it is having fails
  long status;   // why it was refused, with the reply if that is short
  Buffer reply;
  size_t size;
  char text[];
} Message;

// Exists while it has messages.
typedef struct MessageStream {
  Text name;
  List messages;
  Message *latest;
  Link ready;   // while its first message waits for its first try
  Timer retry;  // set while it waits for another
  int failures; // in a row
} MessageStream;

typedef struct {
  size_t max_bytes, bytes, expendable_bytes;
  int64_t last_serial, queued, dropped, failing_streams;
  void *streams; // a tsearch tree, by name
  List ready, in_order, expendable, refused;
  Timers retries;
} MessageQueue;

typedef enum { PUSH_QUEUED, PUSH_FULL, PUSH_NO_MEMORY } PushResult;

void message_queue_init(MessageQueue *queue, size_t max_bytes);
void message_queue_free(MessageQueue *queue);

// NULL without memory.
Message *message_new(Text text);
void message_free(Message *message);

// Takes the message over, dropping the oldest expendable ones to make room. A failure changes
// nothing.
PushResult message_queue_push(MessageQueue *queue, Text stream, Message *message, Role role);

// Each gives the message whose turn it is, or NULL. It stays in the queue, and cannot be dropped,
// until it is removed or postponed.
Message *message_queue_claim_new(MessageQueue *queue);
Message *message_queue_claim_retry(MessageQueue *queue, double now);

// Takes a claimed message out of the queue. The caller frees it, or adds it to `refused`.
void message_queue_remove(MessageQueue *queue, Message *message);

// Gives back a claimed message that failed. Its stream goes on at that time.
void message_queue_postpone(MessageQueue *queue, Message *message, double retry_at);

// True when no message up to this serial number is still queued.
bool message_queue_has_passed(const MessageQueue *queue, int64_t serial);
