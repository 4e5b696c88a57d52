#include "cheetah/message_queue.h"

#include "units.h"

static MessageQueue queue;

static void open_for(size_t messages) {
  message_queue_init(&queue, messages * (sizeof(Message) + 1));
}

static bool push(char letter, char stream, Role role) {
  Message *message = message_new((Text){&letter, 1});
  bool queued = message_queue_push(&queue, (Text){&stream, 1}, message, role) == PUSH_QUEUED;
  if (!queued) message_free(message);
  return queued;
}

static bool deliver(Message *message, char letter) {
  if (!message || message->text[0] != letter) return false;
  message_queue_remove(&queue, message);
  message_free(message);
  return true;
}

static bool drains_as(const char *letters) {
  while (*letters)
    if (!deliver(message_queue_claim_new(&queue), *letters++)) return false;
  return !message_queue_claim_new(&queue);
}

static bool is_empty(void) {
  return queue.bytes + queue.expendable_bytes == 0 && queue.queued + queue.failing_streams == 0 &&
         !queue.streams && !queue.retries.earliest;
}

static void keeps_order(void) {
  open_for(4);
  for (size_t i = 0; i < 4; i++) push("abcd"[i], "xxyy"[i], ROLE_ESSENTIAL);
  Message *first = message_queue_claim_new(&queue);
  CHECK(drains_as("cd"), "a stream waits for its message, and another does not");
  CHECK(!message_queue_has_passed(&queue, 1), "the first has not left");
  CHECK(deliver(first, 'a') && message_queue_has_passed(&queue, 1), "now it has");
  CHECK(!message_queue_has_passed(&queue, 3), "the second has not");
  CHECK(drains_as("b") && is_empty(), "nothing is left");
}

static void retries_when_due(void) {
  open_for(3);
  for (size_t i = 0; i < 3; i++) push("abc"[i], "xxy"[i], ROLE_ESSENTIAL);
  message_queue_postpone(&queue, message_queue_claim_new(&queue), 5);
  CHECK(drains_as("c") && !message_queue_claim_retry(&queue, 4), "only its own stream waits");
  CHECK(deliver(message_queue_claim_retry(&queue, 5), 'a'), "it is tried again");
  CHECK(drains_as("b") && is_empty(), "and its stream goes on");
}

static void keeps_only_the_latest(void) {
  open_for(9);
  for (size_t i = 0; i < 4; i++) push("abcd"[i], 'x', ROLE_LATEST);
  push('E', 'x', ROLE_ESSENTIAL);
  CHECK(drains_as("adE") && queue.dropped == 2, "the first is on its way, and the newest follows");
  for (size_t i = 0; i < 4; i++) push("abCd"[i], 'x', i == 2 ? ROLE_LAST : ROLE_LATEST);
  CHECK(drains_as("aCd") && is_empty(), "the last replaces it, and is not replaced");
}

static void drops_a_failed_latest(void) {
  open_for(9);
  push('a', 'x', ROLE_LATEST);
  Message *first = message_queue_claim_new(&queue);
  push('b', 'x', ROLE_LATEST);
  message_queue_postpone(&queue, first, 5);
  push('C', 'x', ROLE_LAST);
  CHECK(drains_as(""), "the stream still waits");
  CHECK(deliver(message_queue_claim_retry(&queue, 5), 'C') && is_empty(), "for the last alone");
}

static void drops_the_oldest_expendable(void) {
  open_for(3);
  for (size_t i = 0; i < 4; i++)
    CHECK(push("aBcD"[i], "yxxx"[i], i % 2 ? ROLE_ESSENTIAL : ROLE_EXPENDABLE), "room is made");
  CHECK(queue.dropped == 1 && drains_as("BcD") && is_empty(), "only as many give way as must");
}

static void refuses_without_loss(void) {
  open_for(2);
  push('A', 'x', ROLE_ESSENTIAL);
  push('b', 'x', ROLE_LATEST);
  Message *large = message_new(TEXT("more than the expendable one would free"));
  CHECK(message_queue_push(&queue, TEXT("x"), large, ROLE_LAST) == PUSH_FULL, "it does not fit");
  message_free(large);
  CHECK(queue.dropped == 0 && drains_as("Ab"), "nothing gave way in vain");
}

static void keeps_what_is_being_sent(void) {
  open_for(1);
  push('a', 'x', ROLE_EXPENDABLE);
  Message *first = message_queue_claim_new(&queue);
  CHECK(!push('B', 'x', ROLE_ESSENTIAL) && deliver(first, 'a'), "a claimed message stays");
}

const Unit message_queue_units[] = {
    {"the message queue keeps each stream in order", keeps_order},
    {"the message queue sets a failing stream aside until its retry", retries_when_due},
    {"the message queue replaces unsent progress with what is newer", keeps_only_the_latest},
    {"the message queue does not retry progress that is out of date", drops_a_failed_latest},
    {"the message queue makes room by dropping the oldest progress", drops_the_oldest_expendable},
    {"the message queue refuses what cannot fit, and drops nothing for it", refuses_without_loss},
    {"the message queue never drops a message that is being sent", keeps_what_is_being_sent},
    {0},
};
