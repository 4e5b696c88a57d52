// Names the cause of a transfer's failure.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "http/transfer.h"

static void name(Failure *failure, const char *cause, long detail, const char *summary,
                 const char *reason) {
  failure->cause = cause;
  failure->detail = detail;
  snprintf(failure->message, sizeof failure->message, "%s: %s", summary, reason);
}

static long number(const Transfer *transfer, CURLINFO which) {
  long value = 0;
  curl_easy_getinfo(transfer->easy, which, &value);
  return value;
}

// libcurl does not say whether no_proxy spared this host from a proxy variable, but another port
// shows it.
static bool went_to_proxy(const Transfer *transfer) {
  char *port = transfer_url_part(transfer, CURLUPART_PORT);
  long tried = transfer->attempt.port;
  if (!tried) tried = number(transfer, CURLINFO_PRIMARY_PORT);
  bool elsewhere = port && tried > 0 && strtol(port, NULL, 10) != tried;
  curl_free(port);
  return transfer->proxied || elsewhere;
}

static bool is_tls_failure(const Transfer *transfer) {
  switch (transfer->code) {
  case CURLE_SSL_CONNECT_ERROR:
  case CURLE_PEER_FAILED_VERIFICATION:
  case CURLE_SSL_CERTPROBLEM:
  case CURLE_SSL_CIPHER:
  case CURLE_SSL_CACERT_BADFILE:
  case CURLE_SSL_CLIENTCERT:
    return true;
  case CURLE_RECV_ERROR: // in TLS 1.3 a client's certificate is refused after the handshake
    return strstr(transfer->error, " alert ") != NULL;
  case CURLE_BAD_FUNCTION_ARGUMENT: // what the newest libcurl calls a key that it cannot use
    return strstr(transfer->error, "private key") != NULL;
  default:
    return false;
  }
}

static void name_broken_exchange(const Transfer *transfer, Failure *failure) {
  CURLcode code = transfer->code;
  const char *reason = transfer->error[0] ? transfer->error : curl_easy_strerror(code);
  long tunnel_status = number(transfer, CURLINFO_HTTP_CONNECTCODE);
  int socket_error = transfer->attempt.socket_error;
  if (transfer->attempt.replay_refused)
    name(failure, "network", 0, "network failure",
         "the connection closed with no reply, and the request may have arrived");
  else if (socket_error == EMFILE || socket_error == ENFILE)
    name(failure, "network", EMFILE, "out of descriptors", "too many files are open to connect");
  else if (strstr(reason, "Unsupported proxy")) // the text goes on to quote it, password and all
    name(failure, "proxy", 0, "proxy failure", "a proxy variable holds no usable proxy URL");
  else if (transfer->attempt.lookup_denied)
    name(failure, "dns", 0, "DNS failure", "earlier lookups have still not returned");
  else if (transfer->attempt.looking_up || code == CURLE_COULDNT_RESOLVE_HOST)
    name(failure, "dns", 0, "DNS failure", reason);
  else if (code == CURLE_COULDNT_RESOLVE_PROXY || code == CURLE_PROXY || tunnel_status >= 300 ||
           (code == CURLE_COULDNT_CONNECT && went_to_proxy(transfer)))
    name(failure, "proxy", tunnel_status, "proxy failure", reason);
  else if (code == CURLE_COULDNT_CONNECT)
    name(failure, "refused", 0, "connection refused or host unreachable", reason);
  else if (code == CURLE_OPERATION_TIMEDOUT)
    name(failure, "timeout", 0, "timeout", reason);
  else if (is_tls_failure(transfer))
    name(failure, "tls", number(transfer, CURLINFO_SSL_VERIFYRESULT) * CURL_LAST + code,
         "TLS failure", reason);
  else if (transfer->reply.failed)
    name(failure, "reply", 0, "unreadable reply", "not enough memory");
  else if (code == CURLE_BAD_CONTENT_ENCODING)
    name(failure, "reply", code,
         "the reply cannot be unpacked (set Accept-Encoding to get it as it is)", reason);
  else if (code == CURLE_WRITE_ERROR)
    name(failure, "reply", code, "unreadable reply", "no room for its headers");
  else // one broken connection shows as any of several codes, which is no change of cause
    name(failure, "network", 0, "network failure", reason);
}

// Only where there is no tunnel can a status be the proxy's own.
static bool proxy_may_have_answered(const Transfer *transfer) {
  const char *url = NULL;
  curl_easy_getinfo(transfer->easy, CURLINFO_EFFECTIVE_URL, &url);
  return url && strncasecmp(url, "http:", strlen("http:")) == 0 && went_to_proxy(transfer);
}

static const char *status_hint(const Transfer *transfer) {
  long status = transfer->status;
  if (status >= 300 && status < 400) return ": redirects are not followed, so use the final URL";
  if (status == 401 || status == 403)
    return proxy_may_have_answered(transfer) ? ": the proxy refused, or the token was refused"
                                             : ": the token was refused";
  if (status == 404) return ": check the URL and its path";
  if (status == 407) return ": the proxy wants credentials";
  return status == 413 ? ": the request was too large" : "";
}

bool transfer_succeeded(const Transfer *transfer, Failure *failure) {
  long status = transfer->status;
  if (status >= 300 || (transfer->code == CURLE_OK && status < 200)) {
    failure->cause = status == 407 ? "proxy" : "status";
    failure->detail = status;
    snprintf(failure->message, sizeof failure->message, "HTTP %ld%s", status,
             status_hint(transfer));
  } else if (transfer->reply_too_large) {
    failure->cause = "reply";
    failure->detail = transfer->code;
    snprintf(failure->message, sizeof failure->message, "the reply is larger than %zu bytes",
             transfer->reply_limit);
  } else if (transfer->code != CURLE_OK) {
    name_broken_exchange(transfer, failure);
  } else {
    return true;
  }
  return false;
}
