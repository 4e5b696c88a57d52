// URLs are taken apart by libcurl, so that what is checked is what it will connect to.
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

// For curl_free. NULL if the URL is NULL or wrong, or without memory.
char *url_part(const char *url, CURLUPart part);

bool url_is_https(const char *url);
bool url_host_is_loopback(const char *host);
