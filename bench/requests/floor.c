// The least that requests can cost: libcurl alone, on connections that it keeps alive.
// Usage: floor URL CA_FILE COUNT AT_ONCE [BODY]. Prints the seconds for each, once connected.
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/clock.h"

static size_t discard(char *data, size_t size, size_t count, void *context) {
  (void)data;
  (void)context;
  return size * count;
}

static long connections;

static int count_connection(void *context, curl_socket_t socket, curlsocktype purpose) {
  (void)context, (void)socket, (void)purpose;
  connections++;
  return CURL_SOCKOPT_OK;
}

static CURL *new_request(char **argv) {
  CURL *easy = curl_easy_init();
  curl_easy_setopt(easy, CURLOPT_URL, argv[1]);
  curl_easy_setopt(easy, CURLOPT_CAINFO, argv[2]);
  curl_easy_setopt(easy, CURLOPT_PROXY, "");
  if (argv[5]) curl_easy_setopt(easy, CURLOPT_POSTFIELDS, argv[5]);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
  curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, count_connection);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
  return easy;
}

static void one_by_one(CURL *easy, long count) {
  for (; count > 0; count--)
    if (curl_easy_perform(easy) != CURLE_OK) exit(1);
}

// Each request that ends is sent again.
static void side_by_side(CURLM *multi, long count) {
  for (int number; count > 0; curl_multi_wait(multi, NULL, 0, 1000, NULL)) {
    curl_multi_perform(multi, &number);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &number)); count--) {
      CURL *easy = message->easy_handle;
      if (message->data.result != CURLE_OK) exit(1);
      curl_multi_remove_handle(multi, easy);
      curl_multi_add_handle(multi, easy);
    }
  }
}

int main(int argc, char **argv) {
  if (argc != 5 && argc != 6) return 2;
  long count = strtol(argv[3], NULL, 10), at_once = strtol(argv[4], NULL, 10);
  CURL *easy = new_request(argv);
  CURLM *multi = curl_multi_init();
  for (long i = 0; i < at_once; i++) curl_multi_add_handle(multi, new_request(argv));
  at_once == 1 ? one_by_one(easy, 1) : side_by_side(multi, 2 * at_once);
  double began = clock_now();
  at_once == 1 ? one_by_one(easy, count) : side_by_side(multi, count);
  printf("%.9f\n", (clock_now() - began) / (double)count);
  if (connections > at_once) fprintf(stderr, "the server did not keep its connections alive\n");
  return connections > at_once;
}
