#include "http/transfer.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>

#include "http/lookups.h"
#include "os/clock.h"
#include "os/descriptor.h"

static size_t receive(char *data, size_t size, size_t count, void *context) {
  Transfer *transfer = context;
  size *= count;
  transfer->reply_too_large = size > transfer->reply_limit - transfer->reply.size;
  if (!transfer->reply_too_large) buffer_add(&transfer->reply, (Text){data, size});
  return transfer->reply_too_large || transfer->reply.failed ? 0 : size;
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
  if (must_start_over(transfer)) return 1;
  attempt->lookup_denied = !lookups_allow(transfer->lookups, transfer);
  attempt->looking_up = !attempt->lookup_denied && !attempt->port;
  return attempt->lookup_denied;
}

// Programs that the host starts must not inherit our connections.
static curl_socket_t open_socket(void *context, curlsocktype purpose,
                                 struct curl_sockaddr *address) {
  (void)purpose;
  Transfer *transfer = context;
  transfer->attempt.looking_up = false;
  if (must_start_over(transfer)) return CURL_SOCKET_BAD;
  in_port_t port; // in the same place for IPv6
  memcpy(&port, (char *)&address->addr + offsetof(struct sockaddr_in, sin_port), sizeof port);
  transfer->attempt.port = ntohs(port);
  return descriptor_socket(address->family, address->socktype, address->protocol, MAY_BLOCK);
}

// Not every TLS library has the options whose refusal is ignored here.
static void trust_only(Transfer *transfer, const char *ca_file) {
  TRANSFER_SET(transfer, CURLOPT_CAINFO, ca_file);
  curl_easy_setopt(transfer->easy, CURLOPT_CAPATH, NULL);
  curl_easy_setopt(transfer->easy, CURLOPT_PROXY_CAINFO, ca_file);
  curl_easy_setopt(transfer->easy, CURLOPT_PROXY_CAPATH, NULL);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // Otherwise a file that has been replaced goes unread for a day.
  curl_easy_setopt(transfer->easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
}

static const char *first_set(const char *name, const char *other_name, const char *otherwise) {
  const char *value = getenv(name);
  if (!value || !*value) value = getenv(other_name);
  return value && *value ? value : otherwise;
}

// libcurl would read the variables at each request, on our thread, while the host may be calling
// setenv. HTTP_PROXY is left out, as in libcurl, since a CGI program's client can set it.
static void set_proxy(Transfer *transfer, const char *url, const HttpOptions *options) {
  const char *proxy = options->proxy ? options->proxy : "", *exceptions = "";
  if (!options->proxy && !options->to_loopback) {
    proxy = first_set("all_proxy", "ALL_PROXY", "");
    proxy = url && strncasecmp(url, "https:", strlen("https:")) == 0
                ? first_set("https_proxy", "HTTPS_PROXY", proxy)
                : first_set("http_proxy", "http_proxy", proxy);
    exceptions = first_set("no_proxy", "NO_PROXY", "");
  }
  transfer->proxied = options->proxy != NULL;
  TRANSFER_SET(transfer, CURLOPT_PROXY, proxy);
  TRANSFER_SET(transfer, CURLOPT_NOPROXY, exceptions);
}

static void set_tls(Transfer *transfer, const HttpOptions *options) {
  if (options->ca_file) trust_only(transfer, options->ca_file);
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
  transfer->essential = options->to_loopback;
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
  set_tls(transfer, options);
  set_proxy(transfer, url, options);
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

void transfer_never_replay(Transfer *transfer) {
  TRANSFER_SET(transfer, CURLOPT_FRESH_CONNECT, 1L);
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
  char *text = NULL, *value = NULL;
  CURLU *url = curl_url();
  curl_easy_getinfo(transfer->easy, CURLINFO_EFFECTIVE_URL, &text);
  if (url && text && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
    curl_url_get(url, part, &value, CURLU_DEFAULT_PORT);
  curl_url_cleanup(url);
  return value;
}

void transfer_close(Transfer *transfer) {
  curl_easy_cleanup(transfer->easy);
  curl_slist_free_all(transfer->headers);
  transfer->easy = NULL;
  transfer->headers = NULL;
}
