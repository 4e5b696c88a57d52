// What the real code asks of the system and of libcurl, made repeatable.
#include <curl/curl.h>
#include <stdarg.h>
#include <time.h>

// Time passes only where a step says so.
int clock_gettime(clockid_t clock, struct timespec *now) { // NOLINT(readability-inconsistent-*)
  (void)clock;
  *now = (struct timespec){.tv_sec = 1024};
  return 0;
}

// Every request has been sent.
CURLcode(curl_easy_getinfo)(CURL *curl, CURLINFO info, ...) {
  (void)curl;
  if (info != CURLINFO_REQUEST_SIZE) return CURLE_UNKNOWN_OPTION;
  va_list arguments;
  va_start(arguments, info);
  *va_arg(arguments, long *) = 1;
  va_end(arguments);
  return CURLE_OK;
}
