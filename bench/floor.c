// The least that a client can cost: one libcurl handle posting one file's bytes on one connection.
// Usage: floor URL FILE COUNT PAUSE_SECONDS. Prints the seconds that it took.
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/clock.h"

static size_t discard(char *data, size_t size, size_t count, void *context) {
  (void)data;
  (void)context;
  return size * count;
}

int main(int argc, char **argv) {
  FILE *file = argc == 5 ? fopen(argv[2], "rb") : NULL;
  char *body = NULL;
  size_t capacity = 0;
  if (!file || getdelim(&body, &capacity, '\0', file) < 0) return 2;
  fclose(file);

  struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
  headers = curl_slist_append(headers, "Authorization: Bearer bench");
  headers = curl_slist_append(headers, "Expect:");
  CURL *easy = curl_easy_init();
  curl_easy_setopt(easy, CURLOPT_URL, argv[1]);
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);

  unsigned pause = (unsigned)strtoul(argv[4], NULL, 10);
  double began = clock_now();
  for (long count = strtol(argv[3], NULL, 10); count > 0; count--) {
    if (curl_easy_perform(easy) != CURLE_OK) return 1;
    if (pause) sleep(pause);
  }
  printf("%f\n", clock_now() - began);
  return 0;
}
