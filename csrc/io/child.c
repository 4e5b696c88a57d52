// The host's side of a child.
#include "io/child.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/thread.h"

enum { LINK_DOWN = 3, LINK_UP = 4 };

// Children never take these last few, so that the heartbeat can still reconnect.
enum { SPARE_DESCRIPTORS = 16 };

// Returns the end that the child writes to, or -1.
static int open_pipe(int *kept) {
  int ends[2];
  if (!descriptor_pipe(ends)) return -1;
  descriptor_unblock(*kept = ends[0]);
  return ends[1];
}

// Opening a FIFO that nobody reads would otherwise block the host.
static int open_file(const char *path, Buffer *problem) {
  int file = descriptor_above_stdio(
      open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666));
  if (file >= 0 && fcntl(file, F_SETFL, 0) == 0) return file;
  descriptor_abandon(file);
  int cause = errno;
  buffer_add(problem, TEXT("cannot write "));
  buffer_add(problem, text_of(path));
  buffer_add(problem, TEXT(": "));
  errno = cause;
  return -1;
}

static int open_output(Child *child, int index, const int *descriptors, Buffer *problem) {
  const ChildPlan *plan = &child->plan;
  Route route = plan->routes[index];
  if (route == ROUTE_INHERIT) return SPAWN_INHERIT;
  if (route == ROUTE_LOG) child->outputs[index].echo = STDOUT_FILENO + index;
  if (route != ROUTE_FILE) return open_pipe(&child->outputs[index].pipe);
  bool shared = index == CHILD_STDERR && plan->routes[CHILD_STDOUT] == ROUTE_FILE &&
                strcmp(plan->files[CHILD_STDOUT], plan->files[CHILD_STDERR]) == 0;
  return shared ? fcntl(descriptors[STDOUT_FILENO], F_DUPFD_CLOEXEC, SPAWN_DESCRIPTORS)
                : open_file(plan->files[index], problem);
}

// The newest descriptor is the lowest that was free, so it shows when the last ones are in use.
static bool leaves_enough(int newest) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)newest + SPARE_DESCRIPTORS < limit.rlim_cur)
    return true;
  errno = EMFILE;
  return false;
}

// Fills in the child's ends. Sets errno when it fails.
static bool open_descriptors(Child *child, int *descriptors, Buffer *problem) {
  const ChildPlan *plan = &child->plan;
  int pair[2];
  if (!descriptor_socket_pair(pair, NEVER_BLOCKS)) return false;
  child->to_thread = (Wakeup){pair[0], pair[1]};
  child->to_host = (Wakeup){pair[1], pair[0]};
  if (plan->inherits_stdin) descriptors[STDIN_FILENO] = SPAWN_INHERIT;
  if (plan->linked || plan->input.data) {
    int number = plan->linked ? LINK_DOWN : STDIN_FILENO;
    if ((descriptors[number] = unshared_pipe(&child->input_pipe)) == -1) return false;
    descriptor_unblock(child->input_pipe.descriptor);
  }
  if (plan->linked && (descriptors[LINK_UP] = open_pipe(&child->outputs[CHILD_REPORTS].pipe)) == -1)
    return false;
  for (int i = CHILD_STDOUT; i <= CHILD_STDERR; i++)
    if ((descriptors[STDOUT_FILENO + i] = open_output(child, i, descriptors, problem)) == -1)
      return false;
  return lifeline_open(&child->lifeline) && leaves_enough(child->lifeline.writer.descriptor);
}

static bool explain(Buffer *problem, int error) {
  buffer_add(problem, text_of(strerror(error)));
  return false;
}

static void *tend_once_launched(void *argument) {
  Child *child = argument;
  pthread_mutex_lock(&child->lock);
  bool launched = child->spawned.leader != 0;
  pthread_mutex_unlock(&child->lock);
  if (launched) child_tend(child);
  return NULL;
}

// The thread comes first, so that no program begins that could not be tended.
static bool spawn_with_thread(Child *child, Buffer *problem) {
  pthread_mutex_lock(&child->lock);
  int error = thread_start(&child->thread, tend_once_launched, child);
  child->has_thread = !error;
  bool started =
      error ? explain(problem, error) : spawn(&child->spawned, &child->plan.launch, problem);
  if (started && !lifeline_tie(&child->lifeline, child->spawned.leader))
    started = explain(problem, errno);
  pthread_mutex_unlock(&child->lock);
  return started;
}

static bool launch(Child *child, Buffer *problem) {
  Launch *launch = &child->plan.launch;
  for (int i = 0; i < SPAWN_DESCRIPTORS; i++) launch->descriptors[i] = SPAWN_NOTHING;
  bool started = open_descriptors(child, launch->descriptors, problem)
                     ? spawn_with_thread(child, problem)
                     : explain(problem, errno);
  for (int i = 0; i < SPAWN_DESCRIPTORS; i++)
    if (launch->descriptors[i] >= 0) close(launch->descriptors[i]);
  return started;
}

bool child_start(Child *child, const ChildPlan *plan, Buffer *problem) {
  *child = (Child){
      .plan = *plan,
      .to_thread = WAKEUP_CLOSED,
      .to_host = WAKEUP_CLOSED,
      .spawned = {.news = -1},
      .lifeline = LIFELINE_CLOSED,
      .input_pipe = UNSHARED_CLOSED,
      .deadline = NEVER,
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .timetable = timetable_new(plan->grace),
      .abandoned_at = NEVER,
      .state = {.overflowed = -1},
  };
  for (int i = 0; i < CHILD_OUTPUTS; i++) child->outputs[i] = (Output){.pipe = -1, .echo = -1};
  child->timetable.holds_context = plan->holds_context;
  buffer_add(&child->input, plan->input);
  if (child->input.failed) return explain(problem, ENOMEM);
  return launch(child, problem);
}

void child_cancel(Child *child, CancelReason reason) {
  atomic_fetch_or(&child->cancels, 1U << reason);
  wakeup_ring(child->to_thread.ringer);
}

void child_end_by(Child *child, double deadline) {
  double known = atomic_load(&child->deadline);
  while (deadline < known && !atomic_compare_exchange_weak(&child->deadline, &known, deadline))
    continue;
  wakeup_ring(child->to_thread.ringer);
}

ChildState child_take(Child *child, Buffer taken[CHILD_OUTPUTS]) {
  wakeup_clear(&child->to_host);
  pthread_mutex_lock(&child->lock);
  ChildState state = child->state;
  size_t size = 0;
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    taken[i] = (Buffer){0};
    if (!state.over && i != CHILD_REPORTS && child->plan.routes[i] == ROUTE_KEEP) continue;
    taken[i] = child->queues[i];
    child->queues[i] = (Buffer){0};
    size += taken[i].size;
  }
  pthread_mutex_unlock(&child->lock);
  if (size > 0 && !state.over) wakeup_ring(child->to_thread.ringer); // there is room again
  return state;
}

void child_close(Child *child) {
  pthread_mutex_lock(&child->lock);
  bool over = child->state.over;
  child->abandoned_at = clock_now();
  pthread_mutex_unlock(&child->lock);
  if (!over && child->spawned.leader) child_end_by(child, -NEVER);
  if (child->has_thread) pthread_join(child->thread, NULL);

  lifeline_close(&child->lifeline);
  spawn_free(&child->spawned);
  unshared_close(&child->input_pipe);
  for (int i = 0; i < CHILD_OUTPUTS; i++) {
    output_close(&child->outputs[i]);
    buffer_free(&child->queues[i]);
  }
  buffer_free(&child->input);
  wakeup_close(&child->to_thread);
  pthread_mutex_destroy(&child->lock);
}
