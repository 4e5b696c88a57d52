#include "protocol/log_ends.h"

#include <math.h>

#define ROUNDING 1e-9

enum {
  NOTICE_BYTES = 80,
  TRACEBACK_LINES = 32,
  BISECTIONS = 24,
};

// The share of the beat that a line takes.
static double weigh(size_t text_bytes, const BatchLimits *limits) {
  return fmax(1 / (double)limits->load.lines,
              (double)(text_bytes + limits->line_overhead) / (double)limits->load.bytes);
}

static RunLog *log_at(Link *link) {
  return LIST_ITEM(link, RunLog, pending);
}

// Room for a notice is always kept.
static void measure(RunLog *log, const BatchLimits *limits) {
  log->end = (LogEnd){.weight = weigh(NOTICE_BYTES, limits), .lines = 1};
  const Line *line;
  for (Cursor at = backlog_begin(&log->backlog); (line = cursor_line(at)); cursor_advance(&at)) {
    log->end.weight += weigh(line->size, limits);
    log->end.lines++;
    log->end.is_urgent = line->stream == STREAM_STDERR;
  }
}

// Keeps the last line, whatever the share.
static void shorten(LogQueue *queue, RunLog *log, double share, const BatchLimits *limits) {
  size_t allowance = batch_allowance(limits, log);
  for (LogEnd *end = &log->end; end->lines > 2; end->lines--) {
    if (end->weight <= share + ROUNDING && end->lines <= allowance) return;
    end->weight -= weigh(cursor_line(backlog_begin(&log->backlog))->size, limits);
    log_queue_drop_oldest(queue, log);
  }
}

// The largest share that each run could have, given what the shorter ones leave.
static double fair_share(LogQueue *queue) {
  double low = 0, high = 1;
  for (int i = 0; i < BISECTIONS; i++) {
    double share = (low + high) / 2, total = 0;
    for (Link *link = queue->pending.next; link != &queue->pending; link = link->next)
      total += fmin(log_at(link)->end.weight, share);
    *(total <= 1 ? &low : &high) = share;
  }
  return low;
}

void log_queue_keep_ends(LogQueue *queue, BatchLimits limits) {
  bool has_room = limits.load.lines > 0 && limits.load.bytes > 0;
  for (Link *link = queue->pending.next; has_room && link != &queue->pending; link = link->next) {
    measure(log_at(link), &limits);
    shorten(queue, log_at(link), 1, &limits);
  }
  double share = has_room ? fmax(fair_share(queue), TRACEBACK_LINES * weigh(0, &limits)) : 0;
  double left = 1;
  for (int urgent = 1; urgent >= 0; urgent--) {
    for (Link *link = queue->pending.next, *next; link != &queue->pending; link = next) {
      RunLog *log = log_at(link);
      next = link->next;
      if (log->end.is_urgent != urgent) continue;
      if (has_room) shorten(queue, log, fmin(share, left), &limits);
      if (has_room && log->end.weight <= left + ROUNDING) {
        left -= log->end.weight;
        log_queue_renew_notice(log);
      } else {
        log_queue_give_up(queue, log);
      }
    }
  }
}
