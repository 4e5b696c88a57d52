#include "cheetah/message_queue.h"

#include <search.h>
#include <stdlib.h>

static size_t footprint(const Message *message) {
  return sizeof *message + message->size;
}

static Message *first_of(const MessageStream *stream) {
  return LIST_ITEM(stream->messages.next, Message, link);
}

static int compare_streams(const void *first, const void *second) {
  Text a = ((const MessageStream *)first)->name, b = ((const MessageStream *)second)->name;
  if (a.size != b.size) return a.size < b.size ? -1 : 1;
  return memcmp(a.data, b.data, a.size);
}

// NULL without memory.
static MessageStream *open_stream(MessageQueue *queue, Text name) {
  MessageStream *const *found =
      tfind(&(MessageStream){.name = name}, &queue->streams, compare_streams);
  if (found) return *found;
  MessageStream *stream = malloc(sizeof *stream + name.size);
  if (!stream) return NULL;
  *stream = (MessageStream){.name = {memcpy(stream + 1, name.data, name.size), name.size}};
  if (!tsearch(stream, &queue->streams, compare_streams)) {
    free(stream);
    return NULL;
  }
  list_init(&stream->messages);
  list_append(&queue->ready, &stream->ready);
  return stream;
}

static void close_stream(MessageQueue *queue, MessageStream *stream) {
  queue->failing_streams -= stream->failures > 0;
  list_remove(&stream->ready);
  timers_clear(&queue->retries, &stream->retry);
  tdelete(stream, &queue->streams, compare_streams);
  free(stream);
}

static void make_essential(MessageQueue *queue, Message *message) {
  if (message->expendable.next) queue->expendable_bytes -= footprint(message);
  list_remove(&message->expendable);
}

static void take_out(MessageQueue *queue, Message *message) {
  MessageStream *stream = message->stream;
  make_essential(queue, message);
  list_remove(&message->link);
  list_remove(&message->in_order);
  queue->bytes -= footprint(message);
  queue->queued--;
  if (stream->latest == message) stream->latest = NULL;
  if (list_is_empty(&stream->messages)) close_stream(queue, stream);
}

static void drop(MessageQueue *queue, Message *message) {
  take_out(queue, message);
  message_free(message);
  queue->dropped++;
}

// A stream's first message is as good as on its way, unless it has failed.
static void outdate_latest(MessageQueue *queue, MessageStream *stream) {
  Message *latest = stream->latest;
  stream->latest = NULL;
  if (!latest) return;
  if (latest == first_of(stream) && !timer_is_set(&stream->retry))
    latest->outdated = true;
  else
    drop(queue, latest);
}

void message_queue_init(MessageQueue *queue, size_t max_bytes) {
  *queue = (MessageQueue){.max_bytes = max_bytes};
  list_init(&queue->ready);
  list_init(&queue->in_order);
  list_init(&queue->expendable);
  list_init(&queue->refused);
}

void message_queue_free(MessageQueue *queue) {
  for (Link *link; (link = list_shift(&queue->in_order));)
    drop(queue, LIST_ITEM(link, Message, in_order));
  for (Link *link; (link = list_shift(&queue->refused));)
    message_free(LIST_ITEM(link, Message, link));
}

Message *message_new(Text text) {
  Message *message = malloc(sizeof *message + text.size);
  if (!message) return NULL;
  *message = (Message){.size = text.size};
  memcpy(message->text, text.data, text.size);
  return message;
}

void message_free(Message *message) {
  if (message) buffer_free(&message->reply);
  free(message);
}

PushResult message_queue_push(MessageQueue *queue, Text name, Message *message, Role role) {
  size_t size = footprint(message);
  if (queue->bytes - queue->expendable_bytes + size > queue->max_bytes) return PUSH_FULL;
  MessageStream *stream = message->stream = open_stream(queue, name);
  if (!stream) return PUSH_NO_MEMORY;
  message->serial = ++queue->last_serial;
  list_append(&stream->messages, &message->link);
  list_append(&queue->in_order, &message->in_order);
  queue->bytes += size;
  queue->queued++;
  if (role == ROLE_LATEST || role == ROLE_LAST) outdate_latest(queue, stream);
  if (role == ROLE_LATEST) stream->latest = message;
  while (queue->bytes > queue->max_bytes) {
    Message *oldest = LIST_ITEM(list_shift(&queue->expendable), Message, expendable);
    queue->expendable_bytes -= footprint(oldest);
    drop(queue, oldest);
  }
  if (role == ROLE_EXPENDABLE || role == ROLE_LATEST) {
    list_append(&queue->expendable, &message->expendable);
    queue->expendable_bytes += size;
  }
  return PUSH_QUEUED;
}

static Message *claim(MessageQueue *queue, const MessageStream *stream) {
  make_essential(queue, first_of(stream));
  return first_of(stream);
}

Message *message_queue_claim_new(MessageQueue *queue) {
  Link *link = list_shift(&queue->ready);
  return link ? claim(queue, LIST_ITEM(link, MessageStream, ready)) : NULL;
}

Message *message_queue_claim_retry(MessageQueue *queue, double now) {
  Timer *retry = queue->retries.earliest;
  if (!retry || retry->at > now) return NULL;
  timers_clear(&queue->retries, retry);
  return claim(queue, LIST_ITEM(retry, MessageStream, retry));
}

void message_queue_remove(MessageQueue *queue, Message *message) {
  MessageStream *stream = message->stream;
  queue->failing_streams -= stream->failures > 0;
  stream->failures = 0;
  list_append(&queue->ready, &stream->ready);
  take_out(queue, message);
}

void message_queue_postpone(MessageQueue *queue, Message *message, double retry_at) {
  MessageStream *stream = message->stream;
  queue->failing_streams += stream->failures++ == 0;
  timers_set(&queue->retries, &stream->retry, retry_at);
  if (message->outdated) drop(queue, message);
}

bool message_queue_has_passed(const MessageQueue *queue, int64_t serial) {
  return list_is_empty(&queue->in_order) ||
         LIST_ITEM(queue->in_order.next, Message, in_order)->serial > serial;
}
