// The bounded queue of Cheetah messages awaiting delivery. No I/O, clock, lock or Lua.
//
// Messages of one stream share a lane and go one at a time. Lanes go side by side, so that a
// message being retried does not hold up every stream.
#pragma once

#include "base/buffer.h"
#include "base/list.h"

enum { LANES = 4 };

typedef struct {
  Link link;       // in its lane, or among the refused
  Link expendable; // while it may give way to newer messages
  int64_t serial;
  long status; // why it was refused, with the reply if that is short
  Buffer reply;
  size_t size;
  char text[];
} Message;

typedef struct {
  size_t max_bytes, bytes, expendable_bytes;
  int64_t last_serial, queued, dropped;
  List lanes[LANES], expendable, refused;
} MessageQueue;

void message_queue_init(MessageQueue *queue, size_t max_bytes);
void message_queue_free(MessageQueue *queue);

size_t message_lane(Text stream);

// NULL without memory.
Message *message_new(Text text);
void message_free(Message *message);

// Takes the message over, dropping the oldest expendable ones to make room. If that would not be
// enough, returns false and changes nothing.
bool message_queue_push(MessageQueue *queue, size_t lane, Message *message, bool expendable);

// The lane's oldest message, or NULL. It stays in the queue and can no longer be dropped.
Message *message_queue_claim(MessageQueue *queue, size_t lane);

// Takes a claimed message out of the queue. The caller frees it, or adds it to `refused`.
void message_queue_remove(MessageQueue *queue, Message *message);

// True when no message up to this serial number is still queued.
bool message_queue_has_passed(const MessageQueue *queue, int64_t serial);
