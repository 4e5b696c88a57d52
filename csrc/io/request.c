#include "io/request.h"

#include <stdio.h>
#include <sys/resource.h>

#include "os/clock.h"
#include "os/pages.h"

enum { MAX_HEADER_BYTES = 256 << 10, STARTS_PER_TURN = 16 };

// A request holds one descriptor or two, and at worst four: two files, and a pair while it looks a
// name up or tries two addresses.
enum { DESCRIPTORS_PER_REQUEST = 8, MOST_DESCRIPTORS = 1 << 20 };

// After this long with no request, the connections are closed and the CA store is let go.
#define REST_AFTER 60.0

// A status line begins each reply, interim ones and a proxy's too; only the last is kept.
static size_t receive_header(char *data, size_t size, size_t count, void *context) {
  Buffer *headers = context;
  size *= count;
  if (size > 5 && memcmp(data, "HTTP/", 5) == 0)
    headers->size = 0;
  else
    buffer_add(headers, (Text){data, size});
  return headers->failed || headers->size > MAX_HEADER_BYTES ? 0 : size;
}

// To a body any status is an answer, so only a broken exchange is a failure.
static void on_done(Transfer *transfer) {
  Request *request = transfer->owner;
  if (transfer->code != CURLE_OK && !request->failure.cause) {
    transfer->status = 0;
    transfer_succeeded(transfer, &request->failure);
  }
  if (!request->failure.cause && !atomic_load(&request->wait.cancelled))
    request_files_keep(&request->files);
  wait_finish(&request->wait);
}

void request_open(Request *request, const char *url, const HttpOptions *options, size_t max_bytes) {
  Transfer *transfer = &request->transfer;
  *transfer = (Transfer){.done = on_done, .owner = request};
  transfer_open(transfer, url, options, max_bytes);
  TRANSFER_SET(transfer, CURLOPT_HEADERFUNCTION, receive_header);
  TRANSFER_SET(transfer, CURLOPT_HEADERDATA, &request->headers);
  request->deadline = clock_now() + options->request_timeout;
}

static void leave_queue(Request *request) {
  list_remove(&request->link);
  timers_clear(&request->wait.waits->reactor.timers, &request->patience);
}

static void start(Request *request) {
  Requests *requests = &request->wait.waits->requests;
  leave_queue(request);
  request->sending = true;
  requests->sending++;
  request->transfer.timeout = request->deadline - clock_now();
  if (request_files_open(&request->files, &request->transfer, &request->failure))
    sender_send(&requests->sender, &request->transfer);
  else
    wait_finish(&request->wait);
}

static bool may_start_one(const Requests *requests) {
  return !list_is_empty(&requests->queue) && requests->sending < requests->most_sending;
}

static void plan_ahead(Requests *requests) {
  Timers *timers = &requests->sender.reactor->timers;
  if (may_start_one(requests)) timers_set(timers, &requests->turn, clock_now());
  if (requests->sending == 0) timers_set(timers, &requests->rest, clock_now() + REST_AFTER);
}

static void on_turn(Timer *timer) {
  Requests *requests = OWNER_OF(timer, Requests, turn);
  for (int i = 0; i < STARTS_PER_TURN && may_start_one(requests); i++)
    start(LIST_ITEM(requests->queue.next, Request, link));
  plan_ahead(requests);
}

// Closing would forget the lookups that hang, and so allow more of them.
static void on_rest(Timer *timer) {
  Requests *requests = OWNER_OF(timer, Requests, rest);
  if (requests->sending > 0) return;
  if (lookups_any_scout(&requests->sender.lookups)) {
    plan_ahead(requests);
    return;
  }
  sender_close(&requests->sender);
  requests->most_sending = 0;
}

static void on_patience_over(Timer *timer) {
  Request *request = OWNER_OF(timer, Request, patience);
  request->failure.cause = "timeout";
  snprintf(request->failure.message, sizeof request->failure.message,
           "timeout: it was still waiting its turn, as the limit on open files (ulimit -n) allows "
           "%zu requests at once",
           request->wait.waits->requests.most_sending);
  wait_finish(&request->wait);
}

static void take_share(Requests *requests) {
  struct rlimit limit = {MOST_DESCRIPTORS, MOST_DESCRIPTORS};
  getrlimit(RLIMIT_NOFILE, &limit);
  size_t descriptors = limit.rlim_cur < MOST_DESCRIPTORS ? limit.rlim_cur : MOST_DESCRIPTORS;
  requests->most_sending = (descriptors + DESCRIPTORS_PER_REQUEST - 1) / DESCRIPTORS_PER_REQUEST;
  requests->sender.kept_connections = (long)requests->most_sending;
  requests->turn.due = on_turn;
  requests->rest.due = on_rest;
}

static void begin(Wait *wait) {
  Request *request = (Request *)wait;
  Requests *requests = &wait->waits->requests;
  if (requests->most_sending == 0) take_share(requests);
  if (list_is_empty(&requests->queue) && requests->sending < requests->most_sending) {
    start(request);
    return;
  }
  list_append(&requests->queue, &request->link);
  request->patience.due = on_patience_over;
  timers_set(&wait->waits->reactor.timers, &request->patience, request->deadline);
}

static void let_go(Request *request) {
  transfer_close(&request->transfer);
  request_files_close(&request->files);
}

static void stop(Wait *wait) {
  Request *request = (Request *)wait;
  Requests *requests = &wait->waits->requests;
  leave_queue(request);
  sender_abort(&requests->sender, &request->transfer);
  let_go(request);
  requests->sending -= request->sending;
  plan_ahead(requests);
}

static void destroy(Wait *wait) {
  Request *request = (Request *)wait;
  let_go(request);
  size_t reply_size = request->transfer.reply.size;
  pages_free(request->transfer.reply.data, reply_size > LARGE_REPLY ? reply_size : 0);
  buffer_free(&request->headers);
}

const WaitKind REQUEST_KIND = {sizeof(Request), begin, stop, destroy};
