#include "http/multi.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "os/descriptor.h"

// By number, since the libcurl that runs may be newer than its headers. Older ones refuse them.
enum { NETWORK_CHANGED = 17, RESOLVE_THREADS_MAX = 20, QUICK_EXIT = 21 };

#ifndef CURLMNWC_CLEAR_DNS
#define CURLMNWC_CLEAR_DNS 1L
#endif

// So that no lookup waits behind hung ones. It is lookups.c that keeps those few.
#define RESOLVER_THREADS 1024L

static bool holds_bytes(int descriptor) {
  int unread = 0, unsent = 0;
  ioctl(descriptor, FIONREAD, &unread);
  ioctl(descriptor, TIOCOUTQ, &unsent);
  return unread > 0 || unsent > 0;
}

static int count_holding(const int pair[2]) {
  return holds_bytes(pair[0]) + holds_bytes(pair[1]);
}

// Another thread may have taken a number first, so the pair has to prove itself: it fills at a
// wake-up, and empties at the next poll.
static bool is_wakeup_pair(CURLM *multi, const int pair[2]) {
  return count_holding(pair) == 0 && curl_multi_wakeup(multi) == CURLM_OK &&
         count_holding(pair) == 2 && curl_multi_poll(multi, NULL, 0, 0, NULL) == CURLM_OK &&
         count_holding(pair) == 0;
}

// Until the mid-8 releases libcurl makes a wake-up pair that is not close-on-exec, and it has no
// call that names the pair. New descriptors take the lowest free numbers, so a pipe foretells them.
static CURLM *init_without_leak(void) {
  int pair[2];
  if (!descriptor_pipe(pair)) return curl_multi_init();
  close(pair[0]);
  close(pair[1]);
  CURLM *multi = curl_multi_init();
  if (multi && is_wakeup_pair(multi, pair)) {
    fcntl(pair[0], F_SETFD, FD_CLOEXEC);
    fcntl(pair[1], F_SETFD, FD_CLOEXEC);
  }
  return multi;
}

CURLM *multi_new(void) {
  CURLM *multi = init_without_leak();
  if (!multi) return NULL;
  curl_multi_setopt(multi, (CURLMoption)RESOLVE_THREADS_MAX, RESOLVER_THREADS);
  curl_multi_setopt(multi, (CURLMoption)QUICK_EXIT, 1L);
  return multi;
}

void multi_forget_lookups(CURLM *multi) {
  curl_multi_setopt(multi, (CURLMoption)NETWORK_CHANGED, (long)CURLMNWC_CLEAR_DNS);
}
