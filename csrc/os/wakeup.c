#include "os/wakeup.h"

#include <sys/socket.h>
#include <unistd.h>

bool wakeup_open(Wakeup *wakeup) {
  int pair[2];
  if (!descriptor_socket_pair(pair, NEVER_BLOCKS)) return false;
  *wakeup = (Wakeup){pair[0], pair[1]};
  return true;
}

void wakeup_close(Wakeup *wakeup) {
  if (wakeup->listener >= 0) close(wakeup->listener);
  if (wakeup->ringer >= 0) close(wakeup->ringer);
  *wakeup = WAKEUP_CLOSED;
}

void wakeup_ring(int ringer) {
  // A full socket is already awake.
  if (ringer >= 0) descriptor_send(ringer, "!", 1);
}

void wakeup_clear(const Wakeup *wakeup) {
  char rings[256];
  while (wakeup->listener >= 0 && recv(wakeup->listener, rings, sizeof rings, 0) == sizeof rings) {
  }
}
