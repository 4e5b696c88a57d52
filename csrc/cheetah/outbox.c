#include "cheetah/outbox.h"

#include <errno.h>
#include <stdlib.h>

#include "http/lifetime.h"
#include "os/clock.h"

#define FIRST_BACKOFF 0.1
#define OUTAGE_BACKOFF (4 * FIRST_BACKOFF) // a message's third failure
#define LONGEST_BACKOFF 10.0
#define LONGEST_RETRY_AFTER 3600.0

enum { MAX_REPLY = 65536, KEPT_REPLY = 1024 };

static bool is_worth_retrying(long status) {
  return status < 300 || status == 408 || status == 429 || status >= 500;
}

static void schedule_retry(Lane *lane) {
  lane->backoff = lane->backoff > 0 ? fmin(2 * lane->backoff, LONGEST_BACKOFF) : FIRST_BACKOFF;
  double jitter = 0.5 + 0.5 * rand_r(&lane->outbox->jitter_seed) / RAND_MAX;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(lane->transfer.easy, CURLINFO_RETRY_AFTER, &retry_after);
  lane->retry_at =
      clock_now() + fmax(lane->backoff * jitter, fmin((double)retry_after, LONGEST_RETRY_AFTER));
}

// With the lock held, after each try. `failure` is NULL unless the lane will try again.
static void track_outage(const Lane *lane, const Failure *failure) {
  Outbox *outbox = lane->outbox;
  Failure *outage = &outbox->outage;
  if (failure) {
    bool known = outage->cause && strcmp(outage->cause, failure->cause) == 0 &&
                 outage->detail == failure->detail;
    if (known || lane->backoff < OUTAGE_BACKOFF) return;
    *outage = *failure;
  } else {
    if (!outage->cause) return;
    for (size_t i = 0; i < LANES; i++)
      if (outbox->lanes[i].backoff > 0) return;
    outage->cause = NULL;
  }
  if (!atomic_exchange(&outbox->outage_changed, true)) wakeup_ring(outbox->on_refusal.ringer);
}

static void on_post_done(Transfer *transfer) {
  Lane *lane = transfer->owner;
  Outbox *outbox = lane->outbox;
  Message *message = lane->message;
  Failure failure;
  // The status alone says that the node has the message, however wordy its reply.
  bool delivered = transfer_succeeded(transfer, &failure) ||
                   (transfer->reply_too_large && transfer->status / 100 == 2);
  bool retry = !delivered && is_worth_retrying(transfer->status);
  if (retry) {
    schedule_retry(lane);
  } else {
    lane->message = NULL;
    lane->backoff = 0;
  }
  if (!delivered && !retry) {
    Text reply = buffer_text(&transfer->reply);
    message->status = transfer->status;
    buffer_add(&message->reply, (Text){reply.data, reply.size < KEPT_REPLY ? reply.size : 0});
  }

  pthread_mutex_lock(&outbox->lock);
  track_outage(lane, retry ? &failure : NULL);
  if (retry) {
    outbox->last_failure = failure;
  } else {
    outbox->last_failure.cause = NULL;
    outbox->delivered += delivered;
    message_queue_remove(&outbox->queue, message);
    if (!delivered) list_append(&outbox->queue.refused, &message->link);
    if (!delivered && !atomic_exchange(&outbox->has_refused, true))
      wakeup_ring(outbox->on_refusal.ringer);
  }
  pthread_mutex_unlock(&outbox->lock);
  if (delivered) message_free(message);
}

static void turn(void *owner) {
  Outbox *outbox = owner;
  pthread_mutex_lock(&outbox->lock);
  for (size_t i = 0; i < LANES; i++)
    if (!outbox->lanes[i].message)
      outbox->lanes[i].message = message_queue_claim(&outbox->queue, i);
  pthread_mutex_unlock(&outbox->lock);

  double deadline = NEVER;
  for (Lane *lane = outbox->lanes; lane < outbox->lanes + LANES; lane++) {
    if (!lane->message || lane->transfer.active) continue;
    if (lane->backoff > 0 && clock_now() < lane->retry_at) {
      deadline = fmin(deadline, lane->retry_at);
      continue;
    }
    transfer_set_body(&lane->transfer, (Text){lane->message->text, lane->message->size});
    loop_send(&outbox->loop, &lane->transfer);
  }
  struct curl_waitfd descriptor;
  loop_wait(&outbox->loop, deadline, &descriptor, 1);
}

static void wind_up(void *owner) {
  Outbox *outbox = owner;
  for (Lane *lane = outbox->lanes; lane < outbox->lanes + LANES; lane++) {
    loop_abort(&outbox->loop, &lane->transfer);
    transfer_close(&lane->transfer);
    buffer_free(&lane->transfer.reply);
  }
}

static void destroy(Outbox *outbox) {
  wind_up(outbox);
  message_queue_free(&outbox->queue);
  wakeup_close(&outbox->on_refusal);
  loop_free(&outbox->loop);
  pthread_mutex_destroy(&outbox->lock);
  free(outbox);
}

static void release(void *owner) {
  Outbox *outbox = owner;
  if (atomic_fetch_sub(&outbox->references, 1) == 1) destroy(outbox);
}

Outbox *outbox_new(const char *url, const HttpOptions *options, size_t max_bytes) {
  static const LoopOwner methods = {turn, wind_up, release};
  Outbox *outbox = malloc(sizeof *outbox);
  if (!outbox) return NULL;
  *outbox = (Outbox){
      .references = 2,
      .generation = atomic_load(&fork_generation),
      .jitter_seed = (unsigned)(uint64_t)(clock_now() * 1e9),
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .on_refusal = WAKEUP_CLOSED,
  };
  loop_init(&outbox->loop);
  message_queue_init(&outbox->queue, max_bytes);
  bool broken = false;
  for (Lane *lane = outbox->lanes; lane < outbox->lanes + LANES; lane++) {
    *lane = (Lane){.outbox = outbox, .transfer = {.done = on_post_done, .owner = lane}};
    transfer_open_json(&lane->transfer, url, options, MAX_REPLY);
    broken |= lane->transfer.broken;
  }
  if (!broken && wakeup_open(&outbox->on_refusal) && loop_open(&outbox->loop) &&
      loop_start(&outbox->loop, &methods, outbox))
    return outbox;
  int error = broken ? ENOMEM : errno;
  destroy(outbox);
  errno = error;
  return NULL;
}

void outbox_close(Outbox *outbox) {
  loop_stop(&outbox->loop);
  release(outbox);
}

PushResult outbox_push(Outbox *outbox, Text stream, Text text, bool expendable) {
  Message *message = message_new(text);
  if (!message) return PUSH_NO_MEMORY;
  size_t lane = message_lane(stream);
  pthread_mutex_lock(&outbox->lock);
  // A lane with work in it is looked at again without being woken.
  bool was_idle = list_is_empty(&outbox->queue.lanes[lane]);
  bool queued = message_queue_push(&outbox->queue, lane, message, expendable);
  if (!queued && expendable) outbox->queue.dropped++;
  pthread_mutex_unlock(&outbox->lock);
  if (!queued) message_free(message);
  if (queued && was_idle) loop_wake(&outbox->loop);
  return queued ? PUSH_QUEUED : PUSH_FULL;
}

Message *outbox_take_refused(Outbox *outbox) {
  pthread_mutex_lock(&outbox->lock);
  Link *link = list_shift(&outbox->queue.refused);
  if (!link) {
    atomic_store(&outbox->has_refused, false);
    if (!atomic_load(&outbox->outage_changed)) wakeup_clear(&outbox->on_refusal);
  }
  pthread_mutex_unlock(&outbox->lock);
  return link ? LIST_ITEM(link, Message, link) : NULL;
}

bool outbox_take_outage(Outbox *outbox, Failure *outage) {
  if (!atomic_load(&outbox->outage_changed)) return false;
  pthread_mutex_lock(&outbox->lock);
  *outage = outbox->outage;
  atomic_store(&outbox->outage_changed, false);
  if (!atomic_load(&outbox->has_refused)) wakeup_clear(&outbox->on_refusal);
  pthread_mutex_unlock(&outbox->lock);
  return true;
}
