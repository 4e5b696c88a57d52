#include "io/reactor.h"

#include <errno.h>
#include <sched.h>

#include "http/lifetime.h"
#include "os/clock.h"
#include "os/thread.h"

#define STOP_PATIENCE 0.05

enum { JOBS_PER_TURN = 64, TIMERS_PER_TURN = 64 };

void reactor_init(Reactor *reactor) {
  *reactor = (Reactor){.wakeup = WAKEUP_CLOSED, .lock = PTHREAD_MUTEX_INITIALIZER};
  list_init(&reactor->jobs);
}

// Asked between callbacks, so that neither a stop nor an exit waits for more than one.
static bool goes_on(const Reactor *reactor) {
  lifetime_give_way();
  return !atomic_load(&reactor->stopping);
}

static bool run_a_job(Reactor *reactor) {
  pthread_mutex_lock(&reactor->lock);
  Link *link = list_shift(&reactor->jobs);
  pthread_mutex_unlock(&reactor->lock);
  if (!link) return false;
  Job *job = LIST_ITEM(link, Job, link);
  job->run(job);
  return true;
}

static void run_timers(Reactor *reactor) {
  double now = clock_now();
  for (int i = 0; i < TIMERS_PER_TURN && goes_on(reactor); i++) {
    Timer *timer = reactor->timers.earliest;
    if (!timer || timer->at > now) return;
    timers_clear(&reactor->timers, timer);
    timer->due(timer);
  }
}

// Says whether it may sleep: posting a job rings the wake-up only while it does.
static bool set_asleep(Reactor *reactor, bool wish) {
  pthread_mutex_lock(&reactor->lock);
  bool asleep = reactor->asleep = wish && list_is_empty(&reactor->jobs);
  pthread_mutex_unlock(&reactor->lock);
  return asleep;
}

static void run_watches(Reactor *reactor, double deadline) {
  if (reactor->timers.earliest) deadline = fmin(deadline, reactor->timers.earliest->at);
  struct pollfd ready[POLLER_BATCH];
  atomic_fetch_add(&reactor->sleeps, 1);
  double seconds = set_asleep(reactor, true) ? deadline - clock_now() : 0;
  lifetime_leave();
  int count = poller_wait(reactor->watches.poller, ready, seconds);
  atomic_fetch_add(&reactor->sleeps, 1);
  lifetime_enter();
  set_asleep(reactor, false);
  for (int i = 0; i < count && goes_on(reactor); i++) {
    if (ready[i].fd == reactor->wakeup.listener)
      wakeup_clear(&reactor->wakeup);
    else
      watches_notify(&reactor->watches, ready[i].fd, ready[i].revents);
  }
}

static void take_turn(Reactor *reactor) {
  for (int i = 0; i < JOBS_PER_TURN && goes_on(reactor) && run_a_job(reactor);) i++;
  run_timers(reactor);
  if (!goes_on(reactor)) return;
  double (*advance)(void *) = reactor->methods->advance;
  run_watches(reactor, advance ? advance(reactor->owner) : NEVER);
}

static void *run_thread(void *argument) {
  Reactor *reactor = argument;
  lifetime_enter();
  while (goes_on(reactor)) take_turn(reactor);
  while (run_a_job(reactor)) lifetime_give_way();
  reactor->methods->wind_up(reactor->owner);
  watches_free(&reactor->watches);
  wakeup_ring(reactor->wakeup.listener); // the pair's other direction answers reactor_stop
  reactor->methods->release(reactor->owner);
  lifetime_leave_with_thread();
  return NULL;
}

bool reactor_open(Reactor *reactor) {
  if (reactor->wakeup.listener < 0 && !wakeup_open(&reactor->wakeup)) return false;
  if (!reactor->watches.poller) reactor->watches.poller = poller_new(reactor->wakeup.listener);
  return reactor->watches.poller != NULL;
}

bool reactor_start(Reactor *reactor, const ReactorOwner *methods, void *owner) {
  reactor->methods = methods;
  reactor->owner = owner;
  int error = lifetime_prepare() ? thread_start(&reactor->thread, run_thread, reactor) : ENOMEM;
  if (error) errno = error;
  reactor->started = error == 0;
  return reactor->started;
}

bool reactor_post(Reactor *reactor, Job *job) {
  pthread_mutex_lock(&reactor->lock);
  bool is_new = !job->link.next, was_asleep = reactor->asleep;
  list_append(&reactor->jobs, &job->link);
  reactor->asleep = false;
  pthread_mutex_unlock(&reactor->lock);
  if (was_asleep) reactor_wake(reactor);
  return is_new;
}

void reactor_let_go(Reactor *reactor) {
  unsigned sleeps = atomic_load(&reactor->sleeps);
  if (!POLLER_HOLDS_FILES || sleeps % 2 == 0) return;
  reactor_wake(reactor); // this may be a later sleep than the one that the posting ended
  while (atomic_load(&reactor->sleeps) == sleeps) sched_yield();
}

void reactor_wake(Reactor *reactor) {
  wakeup_ring(reactor->wakeup.ringer);
}

void reactor_stop(Reactor *reactor) {
  atomic_store(&reactor->stopping, true);
  if (!reactor->started) return;
  reactor->started = false;
  reactor_wake(reactor);
  double deadline = clock_now() + STOP_PATIENCE;
  while (!descriptor_wait(reactor->wakeup.ringer, POLLIN, deadline - clock_now())) {
    if (clock_now() < deadline) continue;
    pthread_detach(reactor->thread);
    return;
  }
  pthread_join(reactor->thread, NULL);
  wakeup_close(&reactor->wakeup);
}

void reactor_free(Reactor *reactor) {
  watches_free(&reactor->watches);
  wakeup_close(&reactor->wakeup);
  pthread_mutex_destroy(&reactor->lock);
}
