// Where a child's output goes. All of this runs on the child's thread.
#include <stdlib.h>

#include "io/child.h"
#include "os/clock.h"

// A report is a letter, its text's size in eight hexadecimal digits, and the text.
enum { REPORT_HEAD = 9 };

static void give_up(Child *child, int index, bool overflowed) {
  pthread_mutex_lock(&child->lock);
  if (overflowed)
    child->state.overflowed = index;
  else
    child->state.lost_output = true;
  timetable_terminate(&child->timetable, clock_now());
  pthread_mutex_unlock(&child->lock);
  output_close(&child->outputs[index]);
}

// False if the output has had to be closed.
static bool enqueue(Child *child, int index, Text bytes, bool keeps) {
  Buffer *queue = &child->queues[index];
  pthread_mutex_lock(&child->lock);
  bool is_news = !keeps && queue->size == 0 && bytes.size > 0;
  bool fits = !keeps || bytes.size <= child->plan.max_bytes - queue->size;
  buffer_add(queue, (Text){bytes.data, fits ? bytes.size : child->plan.max_bytes - queue->size});
  bool added = fits && !queue->failed;
  pthread_mutex_unlock(&child->lock);
  if (is_news) wakeup_ring(child->to_host.ringer);
  if (!added) give_up(child, index, !fits);
  return added;
}

// The child waits for the answer, so the line comes after all that it has printed and before more.
static void log_in_order(Child *child, Stream stream, Text text) {
  child_pass_on(child, CHILD_STDOUT, true);
  child_pass_on(child, CHILD_STDERR, true);
  if (child->plan.log) child->plan.log->say(child->plan.log, stream, text);
  pthread_mutex_lock(&child->lock);
  buffer_add(&child->input, TEXT("."));
  pthread_mutex_unlock(&child->lock);
}

static bool take_report(Child *child, Text report) {
  char kind = report.data[0];
  if (kind == 'O' || kind == 'E') {
    log_in_order(child, kind == 'E' ? STREAM_STDERR : STREAM_STDOUT,
                 (Text){report.data + REPORT_HEAD, report.size - REPORT_HEAD});
  } else if (kind == 'S' || kind == 'U') {
    pthread_mutex_lock(&child->lock);
    child->timetable.holds_context = true;
    timetable_shield(&child->timetable, kind == 'S', clock_now());
    pthread_mutex_unlock(&child->lock);
  } else {
    return enqueue(child, CHILD_REPORTS, report, false);
  }
  return true;
}

static void take_reports(Child *child) {
  Buffer *held = &child->outputs[CHILD_REPORTS].held;
  size_t used = 0;
  while (held->size - used >= REPORT_HEAD) {
    char digits[REPORT_HEAD] = {0};
    memcpy(digits, held->data + used + 1, REPORT_HEAD - 1);
    size_t size = strtoul(digits, NULL, 16);
    if (size > child->plan.max_bytes) {
      give_up(child, CHILD_REPORTS, true);
      return;
    }
    if (held->size - used < REPORT_HEAD + size) break;
    if (!take_report(child, (Text){held->data + used, REPORT_HEAD + size})) return;
    used += REPORT_HEAD + size;
  }
  if (used > 0) memmove(held->data, held->data + used, held->size -= used);
}

void child_pass_on(Child *child, int index, bool all) {
  Output *output = &child->outputs[index];
  Text bytes = all || !output_is_backed_up(output) ? output_read(output, all) : TEXT("");
  if (output->held.failed) {
    give_up(child, index, false);
  } else if (index == CHILD_REPORTS) {
    take_reports(child);
  } else if (child->plan.routes[index] == ROUTE_LOG) {
    if (bytes.size > 0) child->plan.log->write(child->plan.log, (Stream)index, bytes);
    output_echo(output);
  } else if (enqueue(child, index, bytes, child->plan.routes[index] == ROUTE_KEEP)) {
    output->held.size = 0;
  }
}
