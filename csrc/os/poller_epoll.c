#include "os/backend.h"
#include "os/poller.h"

#if OS_LINUX

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/descriptor.h"

_Static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT && EPOLLERR == POLLERR &&
                   EPOLLHUP == POLLHUP,
               "epoll's events are passed on as poll's");

const bool POLLER_HOLDS_FILES = false;

struct Poller {
  int epoll;
};

static bool control(const Poller *poller, int operation, int descriptor, uint32_t events) {
  struct epoll_event event = {events, {.fd = descriptor}};
  return epoll_ctl(poller->epoll, operation, descriptor, &event) == 0;
}

Poller *poller_new(int standing) {
  Poller *poller = malloc(sizeof *poller);
  if (!poller) return NULL;
  poller->epoll = descriptor_above_stdio(epoll_create1(EPOLL_CLOEXEC));
  if (poller->epoll >= 0 && control(poller, EPOLL_CTL_ADD, standing, EPOLLIN)) return poller;
  int error = errno;
  poller_free(poller);
  errno = error;
  return NULL;
}

void poller_free(Poller *poller) {
  if (poller && poller->epoll >= 0) close(poller->epoll);
  free(poller);
}

bool poller_arm(Poller *poller, int descriptor, short events) {
  uint32_t once = (uint32_t)events | EPOLLONESHOT;
  return control(poller, EPOLL_CTL_MOD, descriptor, once) ||
         (errno == ENOENT && control(poller, EPOLL_CTL_ADD, descriptor, once));
}

void poller_disarm(Poller *poller, int descriptor) {
  control(poller, EPOLL_CTL_DEL, descriptor, 0);
}

int poller_wait(Poller *poller, struct pollfd ready[POLLER_BATCH], double seconds) {
  struct epoll_event events[POLLER_BATCH];
  int count = epoll_wait(poller->epoll, events, POLLER_BATCH, clock_span_ms(seconds));
  for (int i = 0; i < count; i++)
    ready[i] = (struct pollfd){.fd = events[i].data.fd, .revents = (short)events[i].events};
  return count > 0 ? count : 0;
}

#endif
