#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/backend.h"
#include "os/clock.h"

int descriptor_abandon(int descriptor) {
  int cause = errno;
  if (descriptor >= 0) close(descriptor);
  errno = cause;
  return -1;
}

int descriptor_above_stdio(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  descriptor_abandon(descriptor);
  return moved;
}

bool descriptor_unblock(int descriptor) {
#ifdef F_SETNOSIGPIPE
  // macOS sends SIGPIPE to the whole process, so a thread's own mask is no shelter.
  fcntl(descriptor, F_SETNOSIGPIPE, 1);
#endif
  int flags = fcntl(descriptor, F_GETFL);
  return flags >= 0 && fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) == 0;
}

#if OS_LINUX

static int socket_flags(Blocking blocking) {
  return SOCK_CLOEXEC | (blocking == NEVER_BLOCKS ? SOCK_NONBLOCK : 0);
}

static int finish(int descriptor, Blocking blocking) {
  (void)blocking;
  return descriptor_above_stdio(descriptor);
}

static int open_pipe(int ends[2]) {
  return pipe2(ends, O_CLOEXEC);
}

static int open_connection(int listener) {
  return accept4(listener, NULL, NULL, socket_flags(NEVER_BLOCKS));
}

static int poll_one(struct pollfd *watched, double seconds) {
  struct timespec span = clock_span(seconds);
  return ppoll(watched, 1, &span, NULL);
}

#else

static int socket_flags(Blocking blocking) {
  (void)blocking;
  return 0;
}

// macOS cannot set the flags as it opens, so a fork on another thread may come in between.
static int finish(int descriptor, Blocking blocking) {
  if (descriptor < 0 || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0 ||
      (blocking == NEVER_BLOCKS && !descriptor_unblock(descriptor)))
    return descriptor_abandon(descriptor);
  return descriptor_above_stdio(descriptor);
}

static int open_pipe(int ends[2]) {
  return pipe(ends);
}

static int open_connection(int listener) {
  return accept(listener, NULL, NULL);
}

static int poll_one(struct pollfd *watched, double seconds) {
  return poll(watched, 1, clock_span_ms(seconds));
}

#endif

static bool finish_pair(int ends[2], Blocking blocking) {
  for (int i = 0; i < 2; i++) ends[i] = finish(ends[i], blocking);
  if (ends[0] >= 0 && ends[1] >= 0) return true;
  for (int i = 0; i < 2; i++) ends[i] = descriptor_abandon(ends[i]);
  return false;
}

int descriptor_socket(int family, int type, int protocol, Blocking blocking) {
  return finish(socket(family, type | socket_flags(blocking), protocol), blocking);
}

bool descriptor_socket_pair(int ends[2], Blocking blocking) {
  return socketpair(AF_UNIX, SOCK_STREAM | socket_flags(blocking), 0, ends) == 0 &&
         finish_pair(ends, blocking);
}

int descriptor_accept(int listener) {
  return finish(open_connection(listener), NEVER_BLOCKS);
}

bool descriptor_pipe(int ends[2]) {
  return open_pipe(ends) == 0 && finish_pair(ends, MAY_BLOCK);
}

ssize_t descriptor_send(int socket, const void *bytes, size_t size) {
#ifdef F_SETNOSIGPIPE
  return send(socket, bytes, size, 0);
#else
  return send(socket, bytes, size, MSG_NOSIGNAL);
#endif
}

bool descriptor_wait(int descriptor, short events, double seconds) {
  return poll_one(&(struct pollfd){descriptor, events, 0}, seconds) > 0;
}

// macOS reports a hang-up only when some event is asked for, and calls some open devices invalid.
bool descriptor_is_broken(int descriptor) {
  struct pollfd watched = {descriptor, POLLOUT, 0};
  if (poll(&watched, 1, 0) <= 0) return false;
  if (watched.revents & POLLNVAL) return fcntl(descriptor, F_GETFD) < 0;
  return watched.revents & (POLLERR | POLLHUP);
}
