#include "io/waits.h"

#include <errno.h>
#include <stdlib.h>

#include "os/clock.h"

void wait_release(Wait *wait) {
  if (atomic_fetch_sub(&wait->references, 1) > 1) return;
  if (wait->kind->destroy) wait->kind->destroy(wait);
  free(wait);
}

// Leaves the caller the reference that was held while the wait was under way.
static void stop(Wait *wait) {
  wait->under_way = false;
  list_remove(&wait->link);
  wait->kind->stop(wait);
}

static void report(Timer *timer) {
  Waits *waits = OWNER_OF(timer, Waits, report);
  if (!list_is_empty(&waits->finished)) waits->methods->report(waits->owner, &waits->finished);
}

void wait_finish(Wait *wait) {
  Waits *waits = wait->waits;
  stop(wait);
  list_append(&waits->finished, &wait->link);
  if (!timer_is_set(&waits->report)) timers_set(&waits->reactor.timers, &waits->report, -NEVER);
}

// Each posting of the job holds a reference.
static void begin_or_cancel(Job *job) {
  Wait *wait = OWNER_OF(job, Wait, job);
  bool wanted = !atomic_load(&wait->cancelled) && !atomic_load(&wait->waits->reactor.stopping);
  if (wanted && !wait->begun) {
    wait->begun = wait->under_way = true;
    list_append(&wait->waits->under_way, &wait->link);
    wait->kind->begin(wait);
    return;
  }
  if (wait->under_way) {
    stop(wait);
    atomic_fetch_sub(&wait->references, 1);
  }
  wait_release(wait);
}

static void post(Wait *wait) {
  atomic_fetch_add(&wait->references, 1);
  if (!reactor_post(&wait->waits->reactor, &wait->job)) atomic_fetch_sub(&wait->references, 1);
}

Wait *wait_new(const WaitKind *kind, int id) {
  Wait *wait = calloc(1, kind->size);
  if (wait) *wait = (Wait){.kind = kind, .id = id, .references = 1, .job.run = begin_or_cancel};
  return wait;
}

void wait_cancel(Wait *wait) {
  atomic_store(&wait->cancelled, true);
  if (!wait->waits->reactor.started) return;
  post(wait);
  reactor_let_go(&wait->waits->reactor);
}

void waits_init(Waits *waits, const WaitsOwner *methods, void *owner) {
  *waits = (Waits){.methods = methods, .owner = owner, .report.due = report};
  reactor_init(&waits->reactor);
  list_init(&waits->under_way);
  list_init(&waits->finished);
  sender_init(&waits->requests.sender, &waits->reactor);
  list_init(&waits->requests.queue);
  list_init(&waits->polls.unchecked);
  list_init(&waits->polls.checked);
}

static void wind_up(void *owner) {
  Waits *waits = owner;
  report(&waits->report);
  for (Link *link; (link = list_shift(&waits->under_way));) {
    Wait *wait = LIST_ITEM(link, Wait, link);
    stop(wait);
    wait_release(wait);
  }
  sender_close(&waits->requests.sender);
}

static void release(void *owner) {
  Waits *waits = owner;
  waits->methods->release(waits->owner);
}

bool waits_start(Waits *waits) {
  static const ReactorOwner methods = {NULL, wind_up, release};
  if (waits->reactor.started) return true;
  errno = ECANCELED;
  if (atomic_load(&waits->reactor.stopping) || !reactor_open(&waits->reactor)) return false;
  waits->methods->retain(waits->owner);
  if (reactor_start(&waits->reactor, &methods, waits)) return true;
  release(waits);
  return false;
}

bool waits_submit(Waits *waits, Wait *wait) {
  if (!waits_start(waits)) return false;
  wait->waits = waits;
  post(wait);
  return true;
}

void waits_close(Waits *waits) {
  reactor_stop(&waits->reactor);
}

void waits_free(Waits *waits) {
  reactor_free(&waits->reactor);
}
