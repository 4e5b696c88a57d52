#include "http/url.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <string.h>
#include <strings.h>

char *url_part(const char *url, CURLUPart part) {
  char *value = NULL;
  CURLU *parsed = curl_url();
  if (parsed && url && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
    curl_url_get(parsed, part, &value, CURLU_DEFAULT_PORT);
  curl_url_cleanup(parsed);
  return value;
}

bool url_is_https(const char *url) {
  return strncasecmp(url, "https:", strlen("https:")) == 0;
}

bool url_host_is_loopback(const char *host) {
  struct in_addr address;
  if (inet_pton(AF_INET, host, &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  const char *last_dot = strrchr(host, '.');
  return strcasecmp(last_dot ? last_dot + 1 : host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}
