#include "http/lifetime.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/signals.h"

// No piece of work takes this long, so a thread still inside is asleep in the kernel, as on a hung
// file system.
#define EXIT_PATIENCE 3.0

atomic_uint fork_generation;

static atomic_int threads_inside;
static atomic_bool exiting;
static bool prepared;
static pthread_key_t thread_end;

static void after_fork_in_child(void) {
  atomic_fetch_add(&fork_generation, 1);
  atomic_store(&threads_inside, 0);
  signals_forget();
}

static void before_exit(void) {
  atomic_store(&exiting, true);
  double deadline = clock_now() + EXIT_PATIENCE;
  while (atomic_load(&threads_inside) > 0 && clock_now() < deadline) usleep(200);
}

// A destructor that sets its key again is called once more, after every other key's.
static void on_thread_end(void *round) {
  if (round != &thread_end || pthread_setspecific(thread_end, &prepared) != 0) lifetime_leave();
}

// Exit handlers run last first, so ours precedes the one that the TLS library has just added.
static void prepare(void) {
  prepared = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK && atexit(before_exit) == 0 &&
             pthread_atfork(NULL, NULL, after_fork_in_child) == 0 &&
             pthread_key_create(&thread_end, on_thread_end) == 0;
}

bool lifetime_prepare(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
  return prepared;
}

void lifetime_give_way(void) {
  if (!atomic_load(&exiting)) return;
  lifetime_leave();
  for (;;) pause();
}

void lifetime_enter(void) {
  atomic_fetch_add(&threads_inside, 1);
  lifetime_give_way();
}

void lifetime_leave(void) {
  atomic_fetch_sub(&threads_inside, 1);
}

void lifetime_leave_with_thread(void) {
  if (pthread_setspecific(thread_end, &thread_end) != 0) lifetime_leave();
}
