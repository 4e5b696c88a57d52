#include "http/loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "http/lifetime.h"
#include "http/multi.h"
#include "os/clock.h"

#define STOP_PATIENCE 0.05

// Enough to keep every connection alive that is used in turn: libcurl's default shrinks to four
// times the transfers that are under way.
#define KEPT_CONNECTIONS 16L

void loop_init(Loop *loop) {
  *loop = (Loop){.wakeup = WAKEUP_CLOSED};
  lookups_init(&loop->lookups);
  list_init(&loop->transfers);
}

static void *run_thread(void *argument) {
  Loop *loop = argument;
  lifetime_enter();
  while (!atomic_load(&loop->stopping)) loop->methods->turn(loop->owner);
  loop->methods->wind_up(loop->owner);
  for (Transfer *scout; (scout = lookups_any_scout(&loop->lookups)); scout->done(scout))
    loop_abort(loop, scout);
  curl_multi_cleanup(loop->multi);
  lifetime_leave();
  wakeup_ring(loop->wakeup.listener); // the pair's other direction answers loop_stop
  loop->methods->release(loop->owner);
  return NULL;
}

// The thread inherits a mask under which it neither takes the host's signals nor dies of SIGPIPE.
// POSIX forbids blocking those of its own faults, which the host's crash reporter should see.
static int create_thread(Loop *loop) {
  static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
  sigset_t blocked, host_mask;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &host_mask);
  int error = pthread_create(&loop->thread, NULL, run_thread, loop);
  pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
  return error;
}

bool loop_open(Loop *loop) {
  return wakeup_open(&loop->wakeup);
}

bool loop_start(Loop *loop, const LoopOwner *methods, void *owner) {
  loop->methods = methods;
  loop->owner = owner;
  loop->multi = multi_new();
  if (loop->multi) curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
  int error = loop->multi ? create_thread(loop) : ENOMEM;
  loop->started = error == 0;
  if (error) {
    curl_multi_cleanup(loop->multi);
    errno = error;
  }
  return loop->started;
}

void loop_wake(Loop *loop) {
  wakeup_ring(loop->wakeup.ringer);
}

void loop_stop(Loop *loop) {
  if (!loop->started) return;
  loop->started = false;
  atomic_store(&loop->stopping, true);
  loop_wake(loop);
  double deadline = clock_now() + STOP_PATIENCE;
  while (!descriptor_wait(loop->wakeup.ringer, POLLIN, deadline - clock_now())) {
    if (clock_now() < deadline) continue;
    pthread_detach(loop->thread);
    return;
  }
  pthread_join(loop->thread, NULL);
  wakeup_close(&loop->wakeup);
}

void loop_free(Loop *loop) {
  wakeup_close(&loop->wakeup);
}

static void settle(Loop *loop, Transfer *transfer, CURLcode code) {
  transfer->code = code;
  loop->has_settled = true;
  transfer->done(transfer);
}

static void send_attempt(Loop *loop, Transfer *transfer, bool is_second) {
  transfer_begin(transfer, is_second);
  lookups_govern(&loop->lookups, transfer);
  transfer->active = curl_multi_add_handle(loop->multi, transfer->easy) == CURLM_OK;
  if (transfer->active)
    list_append(&loop->transfers, &transfer->link);
  else
    settle(loop, transfer, CURLE_OUT_OF_MEMORY);
}

void loop_send(Loop *loop, Transfer *transfer) {
  send_attempt(loop, transfer, false);
}

void loop_abort(Loop *loop, Transfer *transfer) {
  if (!transfer->active) return;
  curl_multi_remove_handle(loop->multi, transfer->easy);
  transfer->active = false;
  list_remove(&transfer->link);
  if (!transfer->attempt.looking_up || atomic_load(&loop->stopping)) return;
  Transfer *scout = lookups_take_over(&loop->lookups, transfer);
  if (scout) loop_send(loop, scout);
}

static void drive_transfers(Loop *loop) {
  int count;
  CURLMcode outcome = curl_multi_perform(loop->multi, &count);
  for (CURLMsg *message; (message = curl_multi_info_read(loop->multi, &count));) {
    if (message->msg != CURLMSG_DONE) continue;
    CURLcode code = message->data.result;
    char *address;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &address);
    Transfer *transfer = (Transfer *)address;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &transfer->status);
    transfer->attempt.looking_up &= code == CURLE_OPERATION_TIMEDOUT;
    loop_abort(loop, transfer);
    if (transfer->attempt.starts_over)
      send_attempt(loop, transfer, true);
    else
      settle(loop, transfer, code);
  }
  // After an error of its own, libcurl can go on with none of the transfers.
  for (Link *link; outcome != CURLM_OK && (link = list_shift(&loop->transfers));) {
    Transfer *transfer = LIST_ITEM(link, Transfer, link);
    loop_abort(loop, transfer);
    snprintf(transfer->error, sizeof transfer->error, "%s", curl_multi_strerror(outcome));
    settle(loop, transfer, CURLE_FAILED_INIT);
  }
}

void loop_wait(Loop *loop, double deadline, struct curl_waitfd *descriptors, unsigned count) {
  if (!list_is_empty(&loop->transfers)) drive_transfers(loop);
  if (loop->has_settled) {
    loop->has_settled = false;
    return;
  }
  descriptors[0] = (struct curl_waitfd){loop->wakeup.listener, CURL_WAIT_POLLIN, 0};
  lifetime_leave();
  int timeout_ms = clock_span_ms(deadline - clock_now());
  if (curl_multi_wait(loop->multi, descriptors, count, timeout_ms, NULL) != CURLM_OK)
    usleep(1000); // out of memory or descriptors: do not spin
  lifetime_enter();
  if (descriptors[0].revents) wakeup_clear(&loop->wakeup);
}
