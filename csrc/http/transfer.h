// One reusable HTTP exchange on libcurl: TLS verified, no redirects, every wait and size bounded.
#pragma once

#include <curl/curl.h>

#include "base/buffer.h"
#include "base/list.h"

#if LIBCURL_VERSION_NUM < 0x075000
#error "synapsys needs libcurl 7.80.0 or later, which can be kept from sending a request twice."
#endif

// From this size on, the memory that a reply leaves is given back to the system.
enum { LARGE_REPLY = 256 << 10 };

typedef struct {
  const char *token, *ca_file, *client_cert, *client_key, *proxy; // each may be NULL
  double connect_timeout, request_timeout;
} HttpOptions;

// How far one sending of a transfer has come.
typedef struct {
  double deadline;
  int port; // the one connected to, once a new connection is begun
  int socket_error;
  bool looking_up, lookup_denied;
  bool sent, replay_refused;
  bool starts_over, is_second; // one that starts over is not done: send it again, once
} Attempt;

typedef struct Transfer {
  CURL *easy;
  struct curl_slist *headers;
  bool broken; // libcurl refused an option, so the transfer must not be sent
  bool active, proxied, secure, only_once;
  char *ca_file;
  Link link; // among its sender's transfers while it is active

  void (*done)(struct Transfer *transfer); // called on the native thread
  void *owner;

  double timeout;
  bool essential; // other names' hung lookups must not cost it its own
  bool (*may_look_up)(void *lookups, const struct Transfer *transfer);
  void *lookups;
  Attempt attempt;

  CURLcode code;
  long status;
  Buffer reply;
  size_t reply_limit;
  bool reply_too_large;
  char error[CURL_ERROR_SIZE];
} Transfer;

typedef struct {
  const char *cause; // dns, refused, tls, proxy, timeout, network, status or reply
  long detail;       // tells failures of one cause apart
  char message[CURL_ERROR_SIZE + 128];
} Failure;

#define TRANSFER_SET(transfer, option, value)                                                      \
  ((transfer)->broken |= curl_easy_setopt((transfer)->easy, option, value) != CURLE_OK)

// The transfer starts out zeroed, and must stay where it is. Check `broken` after setting it up.
void transfer_open(Transfer *transfer, const char *url, const HttpOptions *options,
                   size_t reply_limit);
void transfer_add_header(Transfer *transfer, const char *line);

// Sets up JSON POSTs that carry the bearer token, if there is one.
void transfer_open_json(Transfer *transfer, const char *url, const HttpOptions *options,
                        size_t reply_limit);

// The body is not copied.
void transfer_set_body(Transfer *transfer, Text body);

// libcurl silently sends again when a reused connection dies. With these two it fails instead, and
// `attempt.sent` says whether anything went. The first reuses only a connection that was used just
// now. The second takes a new one, or else one of any age.
void transfer_send_only_once(Transfer *transfer);
void transfer_never_replay(Transfer *transfer, bool on_new_connection);

// Adds to the reply, as a write function of libcurl's does.
size_t transfer_receive(Transfer *transfer, Text bytes);

// Before each attempt. A second one keeps the deadline of the first.
void transfer_begin(Transfer *transfer, bool is_second);

// A part of the URL, for curl_free. NULL without memory.
char *transfer_url_part(const Transfer *transfer, CURLUPart part);

// Frees all but the reply.
void transfer_close(Transfer *transfer);

// False, with the failure, unless a whole 2xx reply arrived.
bool transfer_succeeded(const Transfer *transfer, Failure *failure);
