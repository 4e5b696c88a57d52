// Until the mid-8 releases libcurl makes a wake-up pair that is not close-on-exec, and it has no
// call that names the pair.
#include "http/multi.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "os/descriptor.h"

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

CURLM *multi_new(void) {
  // New descriptors take the lowest free numbers, so libcurl's will be the same as these.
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
