#include "cheetah/verdict.h"

#include <stdio.h>

// No node answers in HTML, but gateways and catch-all routes do.
static bool is_web_page(Text reply) {
  size_t at = 0;
  while (at < reply.size && (unsigned char)reply.data[at] <= ' ') at++;
  return at < reply.size && reply.data[at] == '<';
}

// Any other status, such as 401 or 404, is about the way to the node, which may yet be mended.
static bool judges_the_message(long status) {
  return status == 400 || status == 409 || status == 422;
}

Verdict verdict_of(const Transfer *transfer, Failure *failure) {
  long status = transfer->status;
  bool from_node = !is_web_page(buffer_text(&transfer->reply));
  // The status alone says that the node has the message, however wordy its reply.
  if (transfer_succeeded(transfer, failure) || (transfer->reply_too_large && status / 100 == 2)) {
    if (from_node) return VERDICT_DELIVERED;
    *failure = (Failure){.cause = "reply", .detail = status};
    snprintf(failure->message, sizeof failure->message,
             "HTTP %ld with a web page: check the URL and its path", status);
  }
  bool refused = status == 413 || (from_node && judges_the_message(status));
  return refused ? VERDICT_REFUSED : VERDICT_TRY_AGAIN;
}
