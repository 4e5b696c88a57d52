#include "cheetah/outbox.h"

#include <errno.h>
#include <stdlib.h>

#include "cheetah/verdict.h"
#include "http/lifetime.h"
#include "os/clock.h"

#define FIRST_BACKOFF 0.1
#define LONGEST_BACKOFF 10.0
#define LONGEST_RETRY_AFTER 3600.0

enum { MAX_REPLY = 65536, KEPT_REPLY = 1024, FAILED_RETRIES_IN_AN_OUTAGE = 2 };

// With the lock held. The first lane takes no retries, so that messages which always time out
// cannot occupy them all.
static void take_message(Lane *lane, double now) {
  Outbox *outbox = lane->outbox;
  if (lane != outbox->lanes && now >= lane->retries_from)
    lane->message = message_queue_claim_retry(&outbox->queue, now);
  if (!lane->message) lane->message = message_queue_claim_new(&outbox->queue);
}

static void post(Lane *lane) {
  if (!lane->message || lane->transfer.active) return;
  transfer_set_body(&lane->transfer, (Text){lane->message->text, lane->message->size});
  sender_send(&lane->outbox->sender, &lane->transfer);
}

// With the lock held. The lane rests too, so that a node that is down gets few requests however
// many streams are waiting.
static void postpone(Lane *lane, Message *message, double now) {
  Outbox *outbox = lane->outbox;
  int failures = message->stream->failures;
  if (failures > 0) {
    outbox->failed_retries += outbox->failed_retries < FAILED_RETRIES_IN_AN_OUTAGE;
    lane->retries_from = now + FIRST_BACKOFF;
  }
  double backoff = fmin(ldexp(FIRST_BACKOFF, failures), LONGEST_BACKOFF);
  double jitter = 0.5 + 0.5 * rand_r(&outbox->jitter_seed) / RAND_MAX;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(lane->transfer.easy, CURLINFO_RETRY_AFTER, &retry_after);
  double pause = fmax(backoff * jitter, fmin((double)retry_after, LONGEST_RETRY_AFTER));
  message_queue_postpone(&outbox->queue, message, now + pause);
}

// With the lock held.
static void refuse(Lane *lane, Message *message) {
  Outbox *outbox = lane->outbox;
  Text reply = buffer_text(&lane->transfer.reply);
  message->status = lane->transfer.status;
  if (reply.size < KEPT_REPLY) buffer_add(&message->reply, reply);
  list_append(&outbox->queue.refused, &message->link);
  if (!atomic_exchange(&outbox->has_refused, true)) wakeup_ring(outbox->on_refusal.ringer);
}

// With the lock held, after each try.
static void track_outage(Outbox *outbox) {
  bool changed = false;
  if (outbox->queue.failing_streams == 0) {
    outbox->failed_retries = 0;
    outbox->last_failure.cause = NULL;
    changed = outage_end(&outbox->outage);
  } else if (outbox->failed_retries == FAILED_RETRIES_IN_AN_OUTAGE) {
    changed = outage_add(&outbox->outage, &outbox->last_failure);
  }
  if (changed && !atomic_exchange(&outbox->outage_changed, true))
    wakeup_ring(outbox->on_refusal.ringer);
}

static void on_post_done(Transfer *transfer) {
  Lane *lane = transfer->owner;
  Outbox *outbox = lane->outbox;
  Message *message = lane->message;
  lane->message = NULL;
  Failure failure;
  Verdict verdict = verdict_of(transfer, &failure);
  double now = clock_now();

  pthread_mutex_lock(&outbox->lock);
  if (verdict == VERDICT_TRY_AGAIN) {
    outbox->last_failure = failure;
    postpone(lane, message, now);
  } else {
    message_queue_remove(&outbox->queue, message);
    outbox->delivered += verdict == VERDICT_DELIVERED;
    if (verdict == VERDICT_REFUSED) refuse(lane, message);
  }
  track_outage(outbox);
  take_message(lane, now);
  pthread_mutex_unlock(&outbox->lock);
  if (verdict == VERDICT_DELIVERED) message_free(message);
  post(lane);
}

// Gives work to the idle lanes, and says when one could next take a retry.
static double advance(void *owner) {
  Outbox *outbox = owner;
  double now = clock_now(), due = NEVER;
  pthread_mutex_lock(&outbox->lock);
  for (Lane *lane = outbox->lanes; lane < outbox->lanes + LANES; lane++) {
    if (!lane->message) take_message(lane, now);
    const Timer *retry = outbox->queue.retries.earliest;
    if (retry && !lane->message && lane != outbox->lanes)
      due = fmin(due, fmax(retry->at, lane->retries_from));
  }
  pthread_mutex_unlock(&outbox->lock);
  for (Lane *lane = outbox->lanes; lane < outbox->lanes + LANES; lane++) post(lane);
  return due;
}

static void close_lanes(Outbox *outbox) {
  for (Lane *lane = outbox->lanes; lane < outbox->lanes + LANES; lane++) {
    sender_abort(&outbox->sender, &lane->transfer);
    transfer_close(&lane->transfer);
    buffer_free(&lane->transfer.reply);
  }
}

static void wind_up(void *owner) {
  Outbox *outbox = owner;
  close_lanes(outbox);
  sender_close(&outbox->sender);
}

static void destroy(Outbox *outbox) {
  close_lanes(outbox);
  message_queue_free(&outbox->queue);
  wakeup_close(&outbox->on_refusal);
  reactor_free(&outbox->reactor);
  pthread_mutex_destroy(&outbox->lock);
  free(outbox);
}

static void release(void *owner) {
  Outbox *outbox = owner;
  if (atomic_fetch_sub(&outbox->references, 1) == 1) destroy(outbox);
}

Outbox *outbox_new(const char *url, const HttpOptions *options, size_t max_bytes) {
  static const ReactorOwner methods = {advance, wind_up, release};
  Outbox *outbox = malloc(sizeof *outbox);
  if (!outbox) return NULL;
  *outbox = (Outbox){
      .references = 2,
      .generation = atomic_load(&fork_generation),
      .jitter_seed = (unsigned)(uint64_t)(clock_now() * 1e9),
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .on_refusal = WAKEUP_CLOSED,
  };
  reactor_init(&outbox->reactor);
  sender_init(&outbox->sender, &outbox->reactor);
  message_queue_init(&outbox->queue, max_bytes);
  bool broken = false;
  for (Lane *lane = outbox->lanes; lane < outbox->lanes + LANES; lane++) {
    *lane = (Lane){.outbox = outbox, .transfer = {.done = on_post_done, .owner = lane}};
    transfer_open_json(&lane->transfer, url, options, MAX_REPLY);
    broken |= lane->transfer.broken;
  }
  if (!broken && wakeup_open(&outbox->on_refusal) && reactor_open(&outbox->reactor) &&
      reactor_start(&outbox->reactor, &methods, outbox))
    return outbox;
  int error = broken ? ENOMEM : errno;
  destroy(outbox);
  errno = error;
  return NULL;
}

void outbox_close(Outbox *outbox) {
  reactor_stop(&outbox->reactor);
  release(outbox);
}

PushResult outbox_push(Outbox *outbox, Text stream, Text text, Role role) {
  Message *message = message_new(text);
  if (!message) return PUSH_NO_MEMORY;
  MessageQueue *queue = &outbox->queue;
  pthread_mutex_lock(&outbox->lock);
  bool had_work = !list_is_empty(&queue->ready); // which the thread will come back for
  PushResult result = message_queue_push(queue, stream, message, role);
  queue->dropped += result != PUSH_QUEUED && (role == ROLE_EXPENDABLE || role == ROLE_LATEST);
  bool brings_work = !had_work && !list_is_empty(&queue->ready);
  pthread_mutex_unlock(&outbox->lock);
  if (result != PUSH_QUEUED) message_free(message);
  if (brings_work) reactor_wake(&outbox->reactor);
  return result;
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

bool outbox_take_outage(Outbox *outbox, Outage *outage) {
  if (!atomic_load(&outbox->outage_changed)) return false;
  pthread_mutex_lock(&outbox->lock);
  *outage = outbox->outage;
  atomic_store(&outbox->outage_changed, false);
  if (!atomic_load(&outbox->has_refused)) wakeup_clear(&outbox->on_refusal);
  pthread_mutex_unlock(&outbox->lock);
  return true;
}
