#include "os/wakeup.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/clock.h"

int descriptor_above_stdio(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

bool wakeup_open(Wakeup *wakeup) {
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0) return false;
  *wakeup = (Wakeup){descriptor_above_stdio(pair[0]), descriptor_above_stdio(pair[1])};
  if (wakeup->listener >= 0 && wakeup->ringer >= 0) return true;
  wakeup_close(wakeup);
  return false;
}

void wakeup_close(Wakeup *wakeup) {
  if (wakeup->listener >= 0) close(wakeup->listener);
  if (wakeup->ringer >= 0) close(wakeup->ringer);
  *wakeup = WAKEUP_CLOSED;
}

void wakeup_ring(int ringer) {
  // A full socket is already awake.
  if (ringer >= 0) send(ringer, "!", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void wakeup_clear(const Wakeup *wakeup) {
  char rings[256];
  while (wakeup->listener >= 0 && recv(wakeup->listener, rings, sizeof rings, 0) == sizeof rings) {
  }
}

bool descriptor_wait(int descriptor, short events, double seconds) {
  struct pollfd watched = {descriptor, events, 0};
  struct timespec span = clock_span(seconds);
  return ppoll(&watched, 1, &span, NULL) > 0;
}
