#include "cheetah/message_queue.h"

#include "units.h"

static MessageQueue queue;

static void open_for(size_t messages) {
  message_queue_init(&queue, messages * (sizeof(Message) + 1));
}

static bool push(char letter, size_t lane, bool expendable) {
  Message *message = message_new((Text){&letter, 1});
  bool queued = message_queue_push(&queue, lane, message, expendable);
  if (!queued) message_free(message);
  return queued;
}

static bool drains_as(size_t lane, const char *letters) {
  for (Message *message; (message = message_queue_claim(&queue, lane)); letters++) {
    if (message->text[0] != *letters) return false;
    message_queue_remove(&queue, message);
    message_free(message);
  }
  return *letters == '\0';
}

static void keeps_order(void) {
  open_for(4);
  for (size_t i = 0; i < 4; i++) push("abcd"[i], i % 2, false);
  CHECK(drains_as(0, "ac"), "a lane keeps its order");
  CHECK(message_queue_has_passed(&queue, 1), "the first has left");
  CHECK(!message_queue_has_passed(&queue, 3), "another lane still holds the second");
  CHECK(drains_as(1, "bd") && queue.bytes == 0 && queue.queued == 0, "nothing is left");
}

static void drops_the_oldest_expendable(void) {
  open_for(3);
  for (size_t i = 0; i < 4; i++) CHECK(push("aBcD"[i], 0, i % 2 == 0), "room is made");
  CHECK(queue.dropped == 1 && drains_as(0, "BcD"), "only as many give way as must");
}

static void refuses_without_loss(void) {
  open_for(2);
  push('A', 0, false);
  push('b', 0, true);
  Message *large = message_new(TEXT("more than the expendable one would free"));
  CHECK(!message_queue_push(&queue, 0, large, false), "it does not fit");
  message_free(large);
  CHECK(queue.dropped == 0 && drains_as(0, "Ab"), "nothing gave way in vain");
}

static void keeps_what_is_being_sent(void) {
  open_for(1);
  push('a', 0, true);
  message_queue_claim(&queue, 0);
  CHECK(!push('B', 0, false) && drains_as(0, "a"), "a claimed message cannot give way");
}

const Unit message_queue_units[] = {
    {"the message queue keeps each lane in order", keeps_order},
    {"the message queue makes room by dropping the oldest progress", drops_the_oldest_expendable},
    {"the message queue refuses what cannot fit, and drops nothing for it", refuses_without_loss},
    {"the message queue never drops a message that is being sent", keeps_what_is_being_sent},
    {0},
};
