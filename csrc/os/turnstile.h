// Lets one thread through at a time. It holds no lock meanwhile, so that thread may take one.
// taken.
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t freed;
  bool taken;
} Turnstile;

#define TURNSTILE_FREE                                                                             \
  { .lock = PTHREAD_MUTEX_INITIALIZER, .freed = PTHREAD_COND_INITIALIZER }

static inline void turnstile_enter(Turnstile *turnstile) {
  pthread_mutex_lock(&turnstile->lock);
  while (turnstile->taken) pthread_cond_wait(&turnstile->freed, &turnstile->lock);
  turnstile->taken = true;
  pthread_mutex_unlock(&turnstile->lock);
}

static inline void turnstile_leave(Turnstile *turnstile) {
  pthread_mutex_lock(&turnstile->lock);
  turnstile->taken = false;
  pthread_cond_signal(&turnstile->freed);
  pthread_mutex_unlock(&turnstile->lock);
}

static inline void turnstile_free(Turnstile *turnstile) {
  pthread_cond_destroy(&turnstile->freed);
  pthread_mutex_destroy(&turnstile->lock);
}
