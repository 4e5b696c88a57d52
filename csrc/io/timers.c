#include "io/timers.h"

static void put(Timer **place, Timer *timer) {
  *place = timer;
  if (timer) timer->place = place;
}

// Joins two heaps. The caller gives the result its sibling and its place.
static Timer *join(Timer *a, Timer *b) {
  if (!a || !b) return a ? a : b;
  Timer *parent = b->at < a->at ? b : a, *child = parent == a ? b : a;
  put(&child->sibling, parent->child);
  put(&parent->child, child);
  return parent;
}

// In pairs first, which is what keeps the heap shallow.
static Timer *join_siblings(Timer *first) {
  Timer *pairs = NULL, *all = NULL;
  while (first) {
    Timer *second = first->sibling, *rest = second ? second->sibling : NULL;
    Timer *pair = join(first, second);
    pair->sibling = pairs;
    pairs = pair;
    first = rest;
  }
  while (pairs) {
    Timer *rest = pairs->sibling;
    all = join(all, pairs);
    pairs = rest;
  }
  return all;
}

static void add_heap(Timers *timers, Timer *heap) {
  put(&timers->earliest, join(timers->earliest, heap));
  if (timers->earliest) timers->earliest->sibling = NULL;
}

void timers_clear(Timers *timers, Timer *timer) {
  if (!timer_is_set(timer)) return;
  put(timer->place, timer->sibling);
  add_heap(timers, join_siblings(timer->child));
  *timer = (Timer){.due = timer->due};
}

void timers_set(Timers *timers, Timer *timer, double at) {
  timers_clear(timers, timer);
  timer->at = at;
  add_heap(timers, timer);
}
