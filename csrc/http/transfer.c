#include "http/transfer.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "http/proxy.h"
#include "http/trust.h"
#include "http/url.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "os/pages.h"

// Servers close idle connections, many after five seconds. A request that crosses the close fails.
#define LONGEST_IDLE_FOR_ONE_TRY 3L

// malloc gives larger blocks pages of their own, which it moves without copying and does not keep.
enum { LARGEST_KEPT_BLOCK = 32 << 20 };

// realloc would leave each block that a large reply outgrows in memory.
static void move_if_outgrown(Buffer *reply, size_t extra) {
  bool fits = extra < reply->capacity - reply->size;
  if (fits || reply->size <= LARGE_REPLY || reply->capacity > LARGEST_KEPT_BLOCK) return;
  Buffer larger = {0};
  reply->failed |= !buffer_grow(&larger, 2 * reply->capacity + extra);
  if (!larger.data) return;
  buffer_add(&larger, buffer_text(reply));
  pages_free(reply->data, reply->size);
  reply->data = larger.data;
  reply->capacity = larger.capacity;
}

size_t transfer_receive(Transfer *transfer, Text bytes) {
  transfer->reply_too_large = bytes.size > transfer->reply_limit - transfer->reply.size;
  if (transfer->reply_too_large) return 0;
  move_if_outgrown(&transfer->reply, bytes.size);
  buffer_add(&transfer->reply, bytes);
  return transfer->reply.failed ? 0 : bytes.size;
}

static size_t receive(char *data, size_t size, size_t count, void *context) {
  return transfer_receive(context, (Text){data, size * count});
}

// Asked at each step towards a connection, so that no failure of a second try hides the first.
static bool is_forbidden_replay(Transfer *transfer) {
  transfer->attempt.replay_refused = transfer->only_once && transfer->attempt.sent;
  return transfer->attempt.replay_refused;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static int before_sending(void *context, char *peer, char *own, int peer_port, int own_port) {
  (void)peer, (void)own, (void)peer_port, (void)own_port;
  Transfer *transfer = context;
  if (is_forbidden_replay(transfer)) return CURL_PREREQFUNC_ABORT;
  transfer->attempt.sent = true;
  return CURL_PREREQFUNC_OK;
}

// libcurl keeps only its first error text, which may be that of an old connection as it died. That
// would hide why a new one fails, so the transfer starts over instead of connecting.
static bool must_start_over(Transfer *transfer) {
  Attempt *attempt = &transfer->attempt;
  attempt->starts_over |= transfer->error[0] && !attempt->is_second && !attempt->port;
  return attempt->starts_over;
}

static int start_lookup(void *resolver, void *reserved, void *context) {
  (void)resolver;
  (void)reserved;
  Transfer *transfer = context;
  Attempt *attempt = &transfer->attempt;
  if (is_forbidden_replay(transfer) || must_start_over(transfer)) return 1;
  attempt->lookup_denied = !transfer->may_look_up(transfer->lookups, transfer);
  attempt->looking_up = !attempt->lookup_denied && !attempt->port;
  return attempt->lookup_denied;
}

// Programs that the host starts must not inherit our connections.
static curl_socket_t open_socket(void *context, curlsocktype purpose,
                                 struct curl_sockaddr *address) {
  (void)purpose;
  Transfer *transfer = context;
  transfer->attempt.looking_up = false;
  if (is_forbidden_replay(transfer) || must_start_over(transfer)) return CURL_SOCKET_BAD;
  in_port_t port; // in the same place for IPv6
  memcpy(&port, (char *)&address->addr + offsetof(struct sockaddr_in, sin_port), sizeof port);
  transfer->attempt.port = ntohs(port);
  if (transfer->secure) trust_refresh(transfer->easy, transfer->ca_file);
  int socket = descriptor_socket(address->family, address->socktype, address->protocol, MAY_BLOCK);
  transfer->attempt.socket_error = socket < 0 ? errno : 0;
  return socket;
}

static void set_proxy(Transfer *transfer, const char *url, const HttpOptions *options) {
  const char *variable = options->proxy ? NULL : proxy_variable(url);
  const char *proxy = variable ? getenv(variable) : options->proxy;
  transfer->proxied = options->proxy != NULL;
  transfer->secure = url_is_https(url) || (proxy && url_is_https(proxy));
  TRANSFER_SET(transfer, CURLOPT_PROXY, proxy ? proxy : "");
  TRANSFER_SET(transfer, CURLOPT_NOPROXY, variable ? proxy_exceptions() : "");
}

static void set_tls(Transfer *transfer, const HttpOptions *options) {
  transfer->ca_file = options->ca_file ? strdup(options->ca_file) : NULL;
  transfer->broken |= !transfer->easy || (options->ca_file && !transfer->ca_file) ||
                      !trust_choose(transfer->easy, options->ca_file);
  // With no passphrase at all, OpenSSL would ask for one on the host's terminal.
  if (options->client_cert) TRANSFER_SET(transfer, CURLOPT_KEYPASSWD, "");
  if (options->client_cert) TRANSFER_SET(transfer, CURLOPT_SSLCERT, options->client_cert);
  if (options->client_key) TRANSFER_SET(transfer, CURLOPT_SSLKEY, options->client_key);
}

void transfer_open(Transfer *transfer, const char *url, const HttpOptions *options,
                   size_t reply_limit) {
  transfer->easy = curl_easy_init();
  transfer->reply_limit = reply_limit;
  transfer->timeout = options->request_timeout;
  TRANSFER_SET(transfer, CURLOPT_URL, url);
  TRANSFER_SET(transfer, CURLOPT_PRIVATE, transfer);
  TRANSFER_SET(transfer, CURLOPT_ERRORBUFFER, transfer->error);
  TRANSFER_SET(transfer, CURLOPT_WRITEFUNCTION, receive);
  TRANSFER_SET(transfer, CURLOPT_WRITEDATA, transfer);
  TRANSFER_SET(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  TRANSFER_SET(transfer, CURLOPT_OPENSOCKETDATA, transfer);
  TRANSFER_SET(transfer, CURLOPT_RESOLVER_START_FUNCTION, start_lookup);
  TRANSFER_SET(transfer, CURLOPT_RESOLVER_START_DATA, transfer);
  TRANSFER_SET(transfer, CURLOPT_NOSIGNAL, 1L);
  TRANSFER_SET(transfer, CURLOPT_USERAGENT, "synapsys-lua");
  // A timeout closes an HTTP/1.1 connection, whereas a dead HTTP/2 one would be used again.
  TRANSFER_SET(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
  TRANSFER_SET(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)clock_span_ms(options->connect_timeout));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // Without this, a timeout waits for a hung DNS lookup.
  TRANSFER_SET(transfer, CURLOPT_QUICK_EXIT, 1L);
#endif
  set_proxy(transfer, url ? url : "", options);
  if (transfer->secure) set_tls(transfer, options);
  transfer_add_header(transfer, "Expect:");
}

void transfer_add_header(Transfer *transfer, const char *line) {
  struct curl_slist *headers = curl_slist_append(transfer->headers, line);
  if (headers) transfer->headers = headers;
  transfer->broken |= !headers;
  TRANSFER_SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
}

void transfer_open_json(Transfer *transfer, const char *url, const HttpOptions *options,
                        size_t reply_limit) {
  transfer_open(transfer, url, options, reply_limit);
  transfer->essential = true;
  transfer_add_header(transfer, "Content-Type: application/json");
  if (!options->token) return;
  Buffer line = {0};
  buffer_add(&line, TEXT("Authorization: Bearer "));
  buffer_add(&line, (Text){options->token, strlen(options->token) + 1});
  transfer->broken |= line.failed;
  if (!line.failed) transfer_add_header(transfer, line.data);
  buffer_free(&line);
}

void transfer_set_body(Transfer *transfer, Text body) {
  TRANSFER_SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
  TRANSFER_SET(transfer, CURLOPT_POSTFIELDS, body.data);
}

static void forbid_replay(Transfer *transfer) {
  transfer->only_once = true;
  TRANSFER_SET(transfer, CURLOPT_PREREQFUNCTION, before_sending);
  TRANSFER_SET(transfer, CURLOPT_PREREQDATA, transfer);
}

void transfer_send_only_once(Transfer *transfer) {
  forbid_replay(transfer);
  TRANSFER_SET(transfer, CURLOPT_MAXAGE_CONN, LONGEST_IDLE_FOR_ONE_TRY);
}

void transfer_never_replay(Transfer *transfer, bool on_new_connection) {
  forbid_replay(transfer);
  TRANSFER_SET(transfer, CURLOPT_FRESH_CONNECT, (long)on_new_connection);
  TRANSFER_SET(transfer, CURLOPT_FORBID_REUSE, 1L);
}

void transfer_begin(Transfer *transfer, bool is_second) {
  double now = clock_now();
  double deadline = is_second ? transfer->attempt.deadline : now + transfer->timeout;
  transfer->attempt = (Attempt){.deadline = deadline, .is_second = is_second};
  long timeout_ms = clock_span_ms(deadline - now);
  curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, timeout_ms > 0 ? timeout_ms : 1L);
  buffer_reset(&transfer->reply, SIZE_MAX);
  transfer->reply_too_large = false;
  transfer->status = 0;
  transfer->error[0] = '\0';
}

char *transfer_url_part(const Transfer *transfer, CURLUPart part) {
  const char *url = NULL;
  curl_easy_getinfo(transfer->easy, CURLINFO_EFFECTIVE_URL, &url);
  return url_part(url, part);
}

void transfer_close(Transfer *transfer) {
  curl_easy_cleanup(transfer->easy);
  curl_slist_free_all(transfer->headers);
  free(transfer->ca_file);
  transfer->ca_file = NULL;
  transfer->easy = NULL;
  transfer->headers = NULL;
}
