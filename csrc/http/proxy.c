#include "http/proxy.h"

#include <stdlib.h>

#include "http/url.h"

static const char *first_set(const char *const *names) {
  for (; *names; names++) {
    const char *value = getenv(*names);
    if (value && *value) break;
  }
  return *names;
}

// HTTP_PROXY is left out, as in libcurl, since a CGI program's client can set it.
const char *proxy_variable(const char *url) {
  static const char *const plain[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
  static const char *const secure[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                       NULL};
  const char *name = first_set(url_is_https(url) ? secure : plain);
  char *host = name ? url_part(url, CURLUPART_HOST) : NULL;
  if (host && url_host_is_loopback(host)) name = NULL;
  curl_free(host);
  return name;
}

const char *proxy_exceptions(void) {
  static const char *const names[] = {"no_proxy", "NO_PROXY", NULL};
  const char *name = first_set(names);
  return name ? getenv(name) : "";
}
