#include "io/waits.h"

#include <stdlib.h>

#include "os/clock.h"

#define FOR_EACH_ACTIVE(wait, waits)                                                               \
  for (Link *link = (waits)->active.next, *following;                                              \
       following = link->next, (wait) = LIST_ITEM(link, Wait, link), link != &(waits)->active;     \
       link = following)

Wait *wait_new(int id, bool is_request) {
  Wait *wait = calloc(1, sizeof *wait + (is_request ? sizeof(Request) : 0));
  if (!wait) return NULL;
  *wait = (Wait){.references = 1, .id = id, .descriptor = -1, .deadline = NEVER};
  if (is_request) wait->request = (Request *)(wait + 1);
  return wait;
}

void wait_release(Wait *wait) {
  if (atomic_fetch_sub(&wait->references, 1) > 1) return;
  if (wait->request) {
    transfer_close(&wait->request->transfer);
    buffer_free(&wait->request->transfer.reply);
    buffer_free(&wait->request->headers);
  }
  free(wait);
}

void waits_init(Waits *waits, Loop *loop, Roster *roster) {
  *waits = (Waits){.loop = loop, .roster = roster};
  list_init(&waits->submitted);
  list_init(&waits->active);
}

static void release_all(List *list) {
  for (Link *link; (link = list_shift(list));) wait_release(LIST_ITEM(link, Wait, link));
}

void waits_free(Waits *waits) {
  release_all(&waits->submitted);
  release_all(&waits->roster->finished_waits);
  buffer_free(&waits->curl_descriptors);
  buffer_free(&waits->poll_descriptors);
}

void waits_submit(Waits *waits, Wait *wait) {
  atomic_fetch_add(&wait->references, 1);
  wait->waits = waits;
  roster_lock(waits->roster);
  bool first = list_is_empty(&waits->submitted);
  list_append(&waits->submitted, &wait->link);
  roster_unlock(waits->roster);
  if (first) loop_wake(waits->loop);
}

void waits_cancel(Waits *waits, Wait *wait) {
  atomic_store(&wait->cancelled, true);
  loop_wake(waits->loop);
}

static void finish(Wait *wait) {
  Roster *roster = wait->waits->roster;
  list_remove(&wait->link);
  roster_lock(roster);
  list_append(&roster->finished_waits, &wait->link);
  roster_alert_lua(roster);
  roster_unlock(roster);
}

static void discard_all(Waits *waits, List *list) {
  for (Link *link; (link = list_shift(list));) {
    Wait *wait = LIST_ITEM(link, Wait, link);
    if (wait->request) {
      loop_abort(waits->loop, &wait->request->transfer);
      transfer_close(&wait->request->transfer);
    }
    wait_release(wait);
  }
}

static void on_request_done(Transfer *transfer) {
  Wait *wait = transfer->owner;
  // To a body any status is an answer, so only a broken exchange is a failure.
  if (transfer->code != CURLE_OK) {
    transfer->status = 0;
    transfer_succeeded(transfer, &wait->request->failure);
  }
  transfer_close(transfer);
  finish(wait);
}

static void activate_submitted(Waits *waits) {
  for (;;) {
    roster_lock(waits->roster);
    Link *link = list_shift(&waits->submitted);
    roster_unlock(waits->roster);
    if (!link) return;
    list_append(&waits->active, link);
    Wait *wait = LIST_ITEM(link, Wait, link);
    if (!wait->request || atomic_load(&wait->cancelled)) continue;
    wait->request->transfer.done = on_request_done;
    wait->request->transfer.owner = wait;
    loop_send(waits->loop, &wait->request->transfer);
  }
}

// Lists the descriptors both for libcurl, after its own first entry, and for poll.
static void watch(Waits *waits, const Wait *wait) {
  short events = wait->events == POLLIN ? CURL_WAIT_POLLIN : CURL_WAIT_POLLOUT;
  struct curl_waitfd for_curl = {wait->descriptor, events, 0};
  struct pollfd for_poll = {wait->descriptor, wait->events, 0};
  if (waits->curl_descriptors.size == 0)
    buffer_add(&waits->curl_descriptors, (Text){(char *)&for_curl, sizeof for_curl});
  buffer_add(&waits->curl_descriptors, (Text){(char *)&for_curl, sizeof for_curl});
  buffer_add(&waits->poll_descriptors, (Text){(char *)&for_poll, sizeof for_poll});
}

// libcurl does not say when a descriptor has been closed, so poll is asked again.
static void finish_ready(Waits *waits, unsigned count) {
  struct pollfd *descriptor = (struct pollfd *)waits->poll_descriptors.data;
  if (poll(descriptor, count, 0) <= 0) return;
  Wait *wait;
  FOR_EACH_ACTIVE(wait, waits) {
    if (wait->descriptor >= 0 && (descriptor++)->revents) finish(wait);
  }
}

void waits_turn(Waits *waits, double deadline) {
  activate_submitted(waits);
  buffer_reset(&waits->curl_descriptors, SIZE_MAX);
  buffer_reset(&waits->poll_descriptors, SIZE_MAX);
  List cancelled;
  list_init(&cancelled);
  Wait *wait;
  FOR_EACH_ACTIVE(wait, waits) {
    if (atomic_load(&wait->cancelled)) {
      list_remove(&wait->link);
      list_append(&cancelled, &wait->link);
    } else if (wait->deadline != NEVER && wait->deadline <= clock_now()) {
      finish(wait);
    } else {
      deadline = fmin(deadline, wait->deadline);
      if (wait->descriptor >= 0) watch(waits, wait);
    }
  }
  discard_all(waits, &cancelled);

  bool listed = !waits->curl_descriptors.failed && !waits->poll_descriptors.failed;
  unsigned count = listed ? (unsigned)(waits->poll_descriptors.size / sizeof(struct pollfd)) : 0;
  struct curl_waitfd alone, *descriptors = count ? (void *)waits->curl_descriptors.data : &alone;
  loop_wait(waits->loop, listed ? deadline : clock_now() + 0.01, descriptors, count + 1);
  if (count > 0) finish_ready(waits, count);
}

void waits_abort(Waits *waits) {
  discard_all(waits, &waits->active);
}
