#include "cheetah/message_queue.h"

#include <stdlib.h>

static size_t footprint(const Message *message) {
  return sizeof *message + message->size;
}

static void free_all(List *messages) {
  for (Link *link; (link = list_shift(messages));) message_free(LIST_ITEM(link, Message, link));
}

static void make_essential(MessageQueue *queue, Message *message) {
  if (message->expendable.next) queue->expendable_bytes -= footprint(message);
  list_remove(&message->expendable);
}

void message_queue_init(MessageQueue *queue, size_t max_bytes) {
  *queue = (MessageQueue){.max_bytes = max_bytes};
  for (size_t lane = 0; lane < LANES; lane++) list_init(&queue->lanes[lane]);
  list_init(&queue->expendable);
  list_init(&queue->refused);
}

void message_queue_free(MessageQueue *queue) {
  for (size_t lane = 0; lane < LANES; lane++) free_all(&queue->lanes[lane]);
  free_all(&queue->refused);
}

size_t message_lane(Text stream) {
  size_t hash = 0;
  for (size_t i = 0; i < stream.size; i++) hash = hash * 31 + (unsigned char)stream.data[i];
  return hash % LANES;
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

bool message_queue_push(MessageQueue *queue, size_t lane, Message *message, bool expendable) {
  size_t size = footprint(message);
  if (queue->bytes - queue->expendable_bytes + size > queue->max_bytes) return false;
  while (queue->bytes + size > queue->max_bytes) {
    Message *oldest = LIST_ITEM(list_shift(&queue->expendable), Message, expendable);
    queue->expendable_bytes -= footprint(oldest);
    queue->dropped++;
    message_queue_remove(queue, oldest);
    message_free(oldest);
  }
  message->serial = ++queue->last_serial;
  list_append(&queue->lanes[lane], &message->link);
  queue->bytes += size;
  queue->queued++;
  if (expendable) {
    list_append(&queue->expendable, &message->expendable);
    queue->expendable_bytes += size;
  }
  return true;
}

Message *message_queue_claim(MessageQueue *queue, size_t lane) {
  if (list_is_empty(&queue->lanes[lane])) return NULL;
  Message *message = LIST_ITEM(queue->lanes[lane].next, Message, link);
  make_essential(queue, message);
  return message;
}

void message_queue_remove(MessageQueue *queue, Message *message) {
  list_remove(&message->link);
  queue->bytes -= footprint(message);
  queue->queued--;
}

bool message_queue_has_passed(const MessageQueue *queue, int64_t serial) {
  for (size_t lane = 0; lane < LANES; lane++) {
    const List *messages = &queue->lanes[lane];
    if (!list_is_empty(messages) && LIST_ITEM(messages->next, Message, link)->serial <= serial)
      return false;
  }
  return true;
}
