#include "os/signals.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "os/wakeup.h"

enum { MAX_LISTENERS = 256, SIGNALS = 2 };

static const int numbers[SIGNALS] = {SIGINT, SIGTERM};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction host_actions[SIGNALS];
static int listener_count;

// Shared with the handler. A slot holds a descriptor plus one, so that zero means free.
static atomic_int slots[MAX_LISTENERS];
static atomic_int handlers_running, latest;
static atomic_uint received;

static void on_signal(int number) {
  int saved_errno = errno;
  atomic_fetch_add(&handlers_running, 1);
  atomic_store(&latest, number);
  atomic_fetch_add(&received, 1);
  for (int i = 0; i < MAX_LISTENERS; i++) wakeup_ring(atomic_load(&slots[i]) - 1);
  atomic_fetch_sub(&handlers_running, 1);
  errno = saved_errno;
}

static bool replace_slot(int from, int to) {
  for (int i = 0; i < MAX_LISTENERS; i++) {
    if (atomic_load(&slots[i]) != from) continue;
    atomic_store(&slots[i], to);
    return true;
  }
  return false;
}

static void install_handlers(void) {
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
  sigemptyset(&action.sa_mask);
  for (int i = 0; i < SIGNALS; i++) sigaction(numbers[i], &action, &host_actions[i]);
}

// A handler that the host has installed since ours stays.
static void restore_handlers(void) {
  for (int i = 0; i < SIGNALS; i++) {
    struct sigaction current;
    if (sigaction(numbers[i], NULL, &current) == 0 && current.sa_handler == on_signal)
      sigaction(numbers[i], &host_actions[i], NULL);
  }
}

bool signals_listen(int ringer) {
  pthread_mutex_lock(&lock);
  bool added = replace_slot(0, ringer + 1);
  if (added && listener_count++ == 0) install_handlers();
  pthread_mutex_unlock(&lock);
  return added;
}

void signals_leave(int ringer) {
  pthread_mutex_lock(&lock);
  if (replace_slot(ringer + 1, 0) && --listener_count == 0) restore_handlers();
  pthread_mutex_unlock(&lock);
  // A handler on another thread may still hold the descriptor, which is about to be closed.
  while (atomic_load(&handlers_running) > 0) sched_yield();
}

void signals_forget(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  restore_handlers();
  listener_count = 0;
  atomic_store(&handlers_running, 0);
  for (int i = 0; i < MAX_LISTENERS; i++) atomic_store(&slots[i], 0);
}

unsigned signals_received(void) {
  return atomic_load(&received);
}

void signals_take_default_course(void) {
  int number = atomic_load(&latest);
  signal(number, SIG_DFL);
  kill(getpid(), number);
}
