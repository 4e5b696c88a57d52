#include "io/request.h"

static void on_done(Transfer *transfer) {
  Request *request = transfer->owner;
  // To a body any status is an answer, so only a broken exchange is a failure.
  if (transfer->code != CURLE_OK) {
    transfer->status = 0;
    transfer_succeeded(transfer, &request->failure);
  }
  wait_finish(&request->wait);
}

static void begin(Wait *wait) {
  Transfer *transfer = &((Request *)wait)->transfer;
  transfer->done = on_done;
  transfer->owner = wait;
  sender_send(&wait->waits->requests.sender, transfer);
}

static void stop(Wait *wait) {
  Transfer *transfer = &((Request *)wait)->transfer;
  sender_abort(&wait->waits->requests.sender, transfer);
  transfer_close(transfer);
}

static void destroy(Wait *wait) {
  Request *request = (Request *)wait;
  transfer_close(&request->transfer);
  buffer_free(&request->transfer.reply);
  buffer_free(&request->headers);
}

const WaitKind REQUEST_KIND = {sizeof(Request), begin, stop, destroy};
