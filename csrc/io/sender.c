#include "io/sender.h"

#include <stdio.h>
#include <stdlib.h>

#include "http/multi.h"
#include "os/clock.h"

// Enough to keep every connection alive that is used in turn: libcurl's default shrinks to four
// times the transfers that are under way.
enum { KEPT_CONNECTIONS = 16 };

// Beginning one may cost a key exchange, or the reading of a CA file.
#define ADMISSION_TIME_PER_TURN 0.001

typedef struct {
  Watch watch;
  Sender *sender;
  Link link;
} Socket;

static void settle(Transfer *transfer, CURLcode code) {
  transfer->code = code;
  transfer->done(transfer);
}

static void enqueue(Sender *sender, Transfer *transfer, bool is_second) {
  transfer_begin(transfer, is_second);
  lookups_govern(&sender->lookups, transfer);
  transfer->active = true;
  list_append(&sender->waiting, &transfer->link);
  if (!timer_is_set(&sender->admission))
    timers_set(&sender->reactor->timers, &sender->admission, -NEVER);
}

void sender_send(Sender *sender, Transfer *transfer) {
  enqueue(sender, transfer, false);
}

void sender_abort(Sender *sender, Transfer *transfer) {
  if (!transfer->active) return;
  curl_multi_remove_handle(sender->multi, transfer->easy);
  curl_easy_setopt(transfer->easy, CURLOPT_SHARE, NULL);
  transfer->active = false;
  list_remove(&transfer->link);
  if (!transfer->attempt.looking_up || atomic_load(&sender->reactor->stopping)) return;
  Transfer *scout = lookups_take_over(&sender->lookups, transfer);
  if (scout) sender_send(sender, scout);
}

static void conclude(Sender *sender, CURL *easy, CURLcode code) {
  char *address;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &address);
  Transfer *transfer = (Transfer *)address;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &transfer->status);
  transfer->attempt.looking_up &= code == CURLE_OPERATION_TIMEDOUT;
  sender_abort(sender, transfer);
  bool unresolved = code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY;
  if (unresolved && !transfer->attempt.lookup_denied) multi_forget_lookups(sender->multi);
  if (transfer->attempt.starts_over)
    enqueue(sender, transfer, true);
  else
    settle(transfer, code);
}

static void drive(Sender *sender, curl_socket_t socket, int events) {
  int count;
  CURLMcode outcome = curl_multi_socket_action(sender->multi, socket, events, &count);
  for (CURLMsg *message; (message = curl_multi_info_read(sender->multi, &count));)
    if (message->msg == CURLMSG_DONE) conclude(sender, message->easy_handle, message->data.result);
  // After an error of its own, libcurl can go on with none of the transfers.
  for (Link *link; outcome != CURLM_OK && (link = list_shift(&sender->transfers));) {
    Transfer *transfer = LIST_ITEM(link, Transfer, link);
    sender_abort(sender, transfer);
    snprintf(transfer->error, sizeof transfer->error, "%s", curl_multi_strerror(outcome));
    settle(transfer, CURLE_FAILED_INIT);
  }
}

static void on_socket_ready(Watch *watch, short events) {
  drive(OWNER_OF(watch, Socket, watch)->sender, watch->descriptor,
        (events & (POLLIN | POLLHUP | POLLERR) ? CURL_CSELECT_IN : 0) |
            (events & (POLLOUT | POLLHUP | POLLERR) ? CURL_CSELECT_OUT : 0));
}

static void on_timeout(Timer *timer) {
  drive(OWNER_OF(timer, Sender, timeout), CURL_SOCKET_TIMEOUT, 0);
}

static void forget_socket(Sender *sender, Socket *socket) {
  watches_clear(&sender->reactor->watches, &socket->watch);
  list_remove(&socket->link);
  free(socket);
}

static int watch_socket(CURL *easy, curl_socket_t descriptor, int wish, void *context,
                        void *assigned) {
  (void)easy;
  Sender *sender = context;
  Socket *socket = assigned;
  if (wish == CURL_POLL_REMOVE) {
    if (socket) forget_socket(sender, socket);
    return 0;
  }
  if (!socket) {
    if (!(socket = malloc(sizeof *socket))) return -1;
    *socket = (Socket){.watch.ready = on_socket_ready, .sender = sender};
    list_append(&sender->sockets, &socket->link);
    curl_multi_assign(sender->multi, descriptor, socket);
  }
  short events = (short)((wish & CURL_POLL_IN ? POLLIN : 0) | (wish & CURL_POLL_OUT ? POLLOUT : 0));
  return watches_set(&sender->reactor->watches, &socket->watch, descriptor, events) ? 0 : -1;
}

static int set_timeout(CURLM *multi, long milliseconds, void *context) {
  (void)multi;
  Sender *sender = context;
  if (milliseconds < 0)
    timers_clear(&sender->reactor->timers, &sender->timeout);
  else
    timers_set(&sender->reactor->timers, &sender->timeout,
               clock_now() + (double)milliseconds / 1000);
  return 0;
}

bool sender_open(Sender *sender) {
  if (!sender->sessions && (sender->sessions = curl_share_init()))
    curl_share_setopt(sender->sessions, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  if (sender->multi) return true;
  if (!(sender->multi = multi_new())) return false;
  curl_multi_setopt(sender->multi, CURLMOPT_MAXCONNECTS, sender->kept_connections);
  curl_multi_setopt(sender->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
  curl_multi_setopt(sender->multi, CURLMOPT_SOCKETDATA, sender);
  curl_multi_setopt(sender->multi, CURLMOPT_TIMERFUNCTION, set_timeout);
  curl_multi_setopt(sender->multi, CURLMOPT_TIMERDATA, sender);
  return true;
}

static void admit(Sender *sender, Transfer *transfer) {
  list_append(&sender->transfers, &transfer->link);
  if (sender_open(sender) &&
      curl_easy_setopt(transfer->easy, CURLOPT_SHARE, sender->sessions) == CURLE_OK &&
      curl_multi_add_handle(sender->multi, transfer->easy) == CURLM_OK) {
    drive(sender, CURL_SOCKET_TIMEOUT, 0);
    return;
  }
  sender_abort(sender, transfer);
  settle(transfer, CURLE_OUT_OF_MEMORY);
}

// libcurl begins in one call all that it has been given, so it is given one at a time.
static void on_admission(Timer *timer) {
  Sender *sender = OWNER_OF(timer, Sender, admission);
  double limit = clock_now() + ADMISSION_TIME_PER_TURN;
  for (Link *link; (link = list_shift(&sender->waiting));) {
    admit(sender, LIST_ITEM(link, Transfer, link));
    if (list_is_empty(&sender->waiting) || clock_now() < limit) continue;
    timers_set(&sender->reactor->timers, timer, clock_now());
    return;
  }
}

void sender_init(Sender *sender, Reactor *reactor) {
  *sender = (Sender){
      .reactor = reactor,
      .kept_connections = KEPT_CONNECTIONS,
      .admission.due = on_admission,
      .timeout.due = on_timeout,
  };
  lookups_init(&sender->lookups);
  list_init(&sender->sockets);
  list_init(&sender->waiting);
  list_init(&sender->transfers);
}

void sender_close(Sender *sender) {
  for (Transfer *scout; (scout = lookups_any_scout(&sender->lookups)); scout->done(scout)) {
    scout->attempt.looking_up = false;
    sender_abort(sender, scout);
  }
  curl_multi_cleanup(sender->multi);
  curl_share_cleanup(sender->sessions);
  sender->multi = NULL;
  sender->sessions = NULL;
  for (Link *link; (link = list_shift(&sender->sockets));)
    forget_socket(sender, LIST_ITEM(link, Socket, link));
  timers_clear(&sender->reactor->timers, &sender->admission);
  timers_clear(&sender->reactor->timers, &sender->timeout);
}
