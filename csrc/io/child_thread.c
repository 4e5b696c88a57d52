// A child's thread: sees out the program, then what it left behind, then its last output.
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "io/child.h"
#include "os/clock.h"

// What no descriptor announces is looked for at these intervals, each twice the last.
#define SHORTEST_PAUSE 0.0002
#define LONGEST_PAUSE 0.05

// How long child_close may block the host for a program that SIGKILL has not removed.
#define PATIENCE_ONCE_ABANDONED 0.1

// For filters that outlast the program, however long its grace is.
#define LONGEST_WAIT_FOR_FILTERS 60.0

enum { MOST_QUEUED_BYTES = 256 << 10 };
enum { WATCH_INPUT = CHILD_OUTPUTS, WATCH_PROGRAM, WATCH_HOST, WATCHES };

typedef struct {
  Child *child;
  Timetable timetable; // as it was at the last turn
  double deadline, give_up_at, pause;
} Tending;

// With the lock held. False once the pipe is of no more use.
static bool feed(Child *child) {
  int pipe = child->input_pipe.descriptor;
  if (pipe < 0) return false;
  Buffer *input = &child->input;
  ssize_t written = 0;
  if (child->fed < input->size)
    written = write(pipe, input->data + child->fed, input->size - child->fed);
  bool broken = written < 0 && errno != EAGAIN;
  if (written > 0) child->fed += (size_t)written;
  if (!broken && child->fed < input->size) return true;
  buffer_reset(input, PIPE_BUF);
  child->fed = 0;
  return !broken && child->plan.linked;
}

// With the lock held.
static void take_orders(Tending *tending, double now) {
  static const char letters[] = {
      [CANCEL_STOP] = 's', [CANCEL_SHUTDOWN] = 'd', [CANCEL_TIMEOUT] = 't', [CANCEL_OTHER] = 'c'};
  Child *child = tending->child;
  unsigned cancels = atomic_exchange(&child->cancels, 0);
  for (size_t i = 0; i < sizeof letters && child->plan.linked; i++)
    if (cancels & 1U << i) buffer_add(&child->input, (Text){&letters[i], 1});
  if (cancels) timetable_cancel(&child->timetable, now);
  double deadline = atomic_load(&child->deadline);
  if (deadline < tending->deadline) timetable_end_by(&child->timetable, deadline, now);
  tending->deadline = deadline;
}

static bool is_backed_up(const Child *child) {
  return output_is_backed_up(&child->outputs[CHILD_STDOUT]) ||
         output_is_backed_up(&child->outputs[CHILD_STDERR]);
}

// With the lock held.
static void list_watches(const Child *child, struct pollfd *watches) {
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    watches[i] = output_watch(&child->outputs[i]);
    bool queues = i == CHILD_REPORTS || child->plan.routes[i] == ROUTE_QUEUE;
    if (queues && child->queues[i].size >= MOST_QUEUED_BYTES) watches[i].fd = -1;
  }
  if (is_backed_up(child)) watches[CHILD_REPORTS].fd = -1; // a log report reads the others
  bool runs = child->spawned.ending.kind == ENDING_NONE;
  watches[WATCH_INPUT] =
      (struct pollfd){child->input.size ? child->input_pipe.descriptor : -1, POLLOUT, 0};
  watches[WATCH_PROGRAM] = (struct pollfd){runs ? child->spawned.news : -1, POLLIN, 0};
  watches[WATCH_HOST] = (struct pollfd){child->to_thread.listener, POLLIN, 0};
}

// Sends the signal that is due, if there is anyone to get it. Otherwise waits for something to
// happen, and deals with it. With `looks_again`, the wait is short.
static void turn(Tending *tending, bool signals, bool looks_again) {
  Child *child = tending->child;
  struct pollfd watches[WATCHES];
  double now = clock_now();
  pthread_mutex_lock(&child->lock);
  take_orders(tending, now);
  bool feeds = feed(child);
  list_watches(child, watches);
  int signal = timetable_take_signal(&child->timetable, now);
  child->state.signalled |= signal && child->spawned.ending.kind == ENDING_NONE;
  tending->timetable = child->timetable;
  tending->give_up_at = fmin(tending->give_up_at, child->abandoned_at + PATIENCE_ONCE_ABANDONED);
  pthread_mutex_unlock(&child->lock);
  if (!feeds) unshared_close(&child->input_pipe);

  if (signal) {
    // A keeper is spared at first, or its host would log the death of a process that is not its
    // own.
    bool spares_keeper = signal == SIGKILL && child->spawned.kept;
    if (signals && !(spares_keeper && family_kill_followers(child->spawned.leader)))
      family_signal(child->spawned.leader, signal);
    tending->pause = spares_keeper ? LONGEST_PAUSE : SHORTEST_PAUSE;
    return;
  }
  double seconds = fmin(timetable_next(&tending->timetable), tending->give_up_at) - now;
  if (looks_again) seconds = fmin(seconds, tending->pause);
  int ready = poll(watches, WATCHES, clock_span_ms(seconds));
  if (ready == 0) tending->pause = fmin(2 * tending->pause, LONGEST_PAUSE);
  if (ready == 0 && signals && tending->timetable.sent == SIGKILL)
    family_signal(child->spawned.leader, SIGKILL);
  if (watches[WATCH_HOST].revents) wakeup_clear(&child->to_thread);
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    if (watches[i].revents) child_pass_on(child, i, false);
    if (watches[i].revents & POLLHUP) tending->pause = SHORTEST_PAUSE; // the end is near
  }
}

static bool has_time(const Tending *tending) {
  return tending->give_up_at == NEVER || clock_now() < tending->give_up_at;
}

// Returns whether somebody still holds one of the pipes.
static bool read_the_rest(Child *child) {
  bool held = false;
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    if (child->outputs[i].pipe >= 0) child_pass_on(child, i, true);
    held |= child->outputs[i].pipe >= 0;
  }
  return held;
}

static void await_program(Tending *tending) {
  Spawned *spawned = &tending->child->spawned;
  bool ended = false;
  while (!ended && has_time(tending)) {
    turn(tending, true, spawned->news < 0 || tending->timetable.sent == SIGKILL);
    bool may_be_lost = spawned->starting && tending->timetable.sent == SIGTERM;
    ended = spawn_check(spawned);
    if (may_be_lost && !ended && !spawned->starting) family_signal(spawned->leader, SIGTERM);
  }
}

// A shell does not wait for the `tee` in `exec > >(tee log)`, which has yet to write the last of
// it.
static void await_filters(Tending *tending) {
  const Timetable *timetable = &tending->timetable;
  pid_t leader = tending->child->spawned.leader;
  double deadline = clock_now() + fmin(timetable->grace, LONGEST_WAIT_FOR_FILTERS);
  while (!timetable->cancelled && !timetable->sent && has_time(tending) && clock_now() < deadline &&
         family_may_be_finishing(leader)) {
    turn(tending, true, true);
    group_is_empty(leader);
  }
}

static void end_leftovers(Tending *tending) {
  Child *child = tending->child;
  await_filters(tending);
  pthread_mutex_lock(&child->lock);
  timetable_sweep(&child->timetable, clock_now());
  pthread_mutex_unlock(&child->lock);
  while (family_signal(child->spawned.leader, 0)) {
    if (!has_time(tending) || clock_now() > timetable_give_up_at(&tending->timetable)) {
      family_signal(child->spawned.leader, SIGKILL); // a busy machine may have left no turn for it
      break;
    }
    turn(tending, true, true);
    group_is_empty(child->spawned.leader);
  }
  read_the_rest(child);
}

void child_tend(Child *child) {
  Tending tending = {child, .deadline = NEVER, .give_up_at = NEVER, .pause = SHORTEST_PAUSE};
  await_program(&tending);

  bool by_itself = child->spawned.ending.kind != ENDING_NONE && !tending.timetable.sent;
  bool spared = child->plan.spares_background && by_itself;
  bool suspect = read_the_rest(child) || tending.timetable.sent;
  if (!spared && (!group_is_empty(child->spawned.leader) || suspect)) end_leftovers(&tending);
  lifeline_close(&child->lifeline);

  // The host's streams get the last of the output, unless that would outlast a stop.
  int pipes[CHILD_OUTPUTS];
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    pipes[i] = child->outputs[i].pipe;
    child->outputs[i].pipe = -1;
  }
  while (is_backed_up(child) && tending.timetable.sent != SIGKILL) turn(&tending, false, false);
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    child->outputs[i].pipe = pipes[i];
    if (spared) output_bequeath(&child->outputs[i]);
  }

  pthread_mutex_lock(&child->lock);
  child->state.over = true;
  child->state.ending = child->spawned.ending;
  pthread_mutex_unlock(&child->lock);
  wakeup_ring(child->to_host.ringer);
}
