#include "http/proxy.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
  return first_set(strncasecmp(url, "https:", strlen("https:")) == 0 ? secure : plain);
}

const char *proxy_exceptions(void) {
  static const char *const names[] = {"no_proxy", "NO_PROXY", NULL};
  const char *name = first_set(names);
  return name ? getenv(name) : "";
}
