#include "os/thread.h"

#include <signal.h>

// musl gives a thread 128 KiB and macOS 512, which a resolver or a TLS library may not expect.
static const size_t LEAST_STACK = (size_t)1 << 20;

// The thread inherits the mask, which also spares it SIGPIPE. POSIX forbids blocking the signals
// of its own faults, which the host's crash reporter should see.
static void block_signals(sigset_t *previous) {
  static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
  sigset_t blocked;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, previous);
}

int thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument) {
  pthread_attr_t attributes;
  int error = pthread_attr_init(&attributes);
  if (error) return error;
  size_t stack = 0;
  pthread_attr_getstacksize(&attributes, &stack);
  if (stack < LEAST_STACK) pthread_attr_setstacksize(&attributes, LEAST_STACK);

  sigset_t host_mask;
  block_signals(&host_mask);
  error = pthread_create(thread, &attributes, run, argument);
  pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
  pthread_attr_destroy(&attributes);
  return error;
}
