// No system reports that a watched descriptor has been closed, so they are searched for: soon after
// Lua has run, and now and then in case the host has closed one.
#include "io/poll.h"

#include <errno.h>
#include <sys/stat.h>

#include "os/clock.h"

#define SOON 0.01
#define NOW_AND_THEN 5.0

// With SOON between the steps, a search takes about 1% of the thread however many there are.
enum { CHECKS_PER_STEP = 200 };

bool poll_aim(Poll *poll, int descriptor, short events) {
  struct stat file;
  if (fstat(descriptor, &file) != 0) return false;
  poll->descriptor = descriptor;
  poll->events = events;
  poll->device = file.st_dev;
  poll->inode = file.st_ino;
  return true;
}

static bool is_closed(const Poll *poll) {
  struct stat file;
  return fstat(poll->descriptor, &file) != 0 || file.st_dev != poll->device ||
         file.st_ino != poll->inode;
}

static void finish(Poll *poll, int error) {
  poll->error = error;
  wait_finish(&poll->wait);
}

static void on_ready(Watch *watch, short events) {
  (void)events;
  Poll *poll = OWNER_OF(watch, Poll, watch);
  finish(poll, is_closed(poll) ? EBADF : 0);
}

static void search_soon(Waits *waits) {
  Timer *search = &waits->polls.search;
  double soon = clock_now() + SOON;
  if (!timer_is_set(search) || search->at > soon) timers_set(&waits->reactor.timers, search, soon);
}

static void search(Timer *timer) {
  Waits *waits = OWNER_OF(timer, Waits, polls.search);
  Polls *polls = &waits->polls;
  if (list_is_empty(&polls->unchecked)) {
    atomic_store(&polls->trusted, !list_is_empty(&polls->checked));
    for (Link *link; (link = list_shift(&polls->checked));) list_append(&polls->unchecked, link);
  }
  for (int i = 0; i < CHECKS_PER_STEP && !list_is_empty(&polls->unchecked); i++) {
    Poll *poll = LIST_ITEM(list_shift(&polls->unchecked), Poll, link);
    list_append(&polls->checked, &poll->link);
    if (is_closed(poll)) finish(poll, EBADF);
  }
  if (!list_is_empty(&polls->checked) || !list_is_empty(&polls->unchecked))
    timers_set(&waits->reactor.timers, timer, clock_now() + NOW_AND_THEN);
  if (!list_is_empty(&polls->unchecked) || (timer_is_set(timer) && !atomic_load(&polls->trusted)))
    search_soon(waits);
}

static void on_doubt(Job *job) {
  search_soon(OWNER_OF(job, Waits, polls.doubt));
}

void polls_doubt(Waits *waits) {
  Polls *polls = &waits->polls;
  if (!atomic_load_explicit(&polls->trusted, memory_order_relaxed) || !waits->reactor.started)
    return;
  atomic_store(&polls->trusted, false);
  if (!polls->doubt.run) polls->doubt.run = on_doubt;
  reactor_post(&waits->reactor, &polls->doubt);
}

static void begin(Wait *wait) {
  Poll *poll = (Poll *)wait;
  Waits *waits = wait->waits;
  list_append(&waits->polls.checked, &poll->link);
  waits->polls.search.due = search;
  search_soon(waits);
  poll->watch.ready = on_ready;
  // The number of a closed socket may have passed to the thread's wake-up, which a watch would end.
  if (poll->descriptor == waits->reactor.wakeup.listener) {
    finish(poll, EBADF);
    return;
  }
  // epoll refuses a regular file, which is always ready.
  if (!watches_set(&waits->reactor.watches, &poll->watch, poll->descriptor, poll->events))
    finish(poll, errno == EPERM ? 0 : errno);
}

static void stop(Wait *wait) {
  Poll *poll = (Poll *)wait;
  list_remove(&poll->link);
  watches_clear(&wait->waits->reactor.watches, &poll->watch);
}

const WaitKind POLL_KIND = {sizeof(Poll), begin, stop, NULL};
