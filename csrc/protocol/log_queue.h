// The bounded queue of every run's lines. No I/O, clock, lock or Lua.
//
// A batch is a copy, and lines leave the queue only once it is delivered, so a failed beat needs
// no requeueing. Every line is in the end either delivered or counted as dropped.
#pragma once

#include "base/list.h"
#include "protocol/backlog.h"
#include "protocol/lines.h"
#include "protocol/pace.h"

// The line that tells a run's reader how many lines were dropped.
typedef struct {
  int64_t sequence; // 0 if there is none
  int64_t count;
  bool sent; // Core may have stored it, so it can no longer change
} DropNotice;

// What the final beat would need for a run's lines and a notice.
typedef struct {
  double weight;
  size_t lines;
  bool is_urgent;
} LogEnd;

typedef struct RunLog {
  size_t process; // this and run_id never change
  int64_t run_id;

  Backlog backlog;
  int64_t last_sequence, last_sent, last_dropped;
  int64_t dropped; // not yet in a notice
  DropNotice notice;
  bool closed, in_batch;

  size_t rank;  // the place in LogQueue.by_size
  Link pending; // in LogQueue.pending while there is anything to send

  // Used only while a batch is being taken.
  Cursor cursor;
  size_t taken;
  bool notice_taken;
  LogEnd end;
  struct RunLog *next_in_round;
} RunLog;

typedef struct {
  size_t max_bytes, bytes;
  int64_t lines, dropped;
  int64_t announced; // the dropped lines that a delivered notice has counted
  List pending;      // least recently served first
  RunLog **by_size;  // every log, as a heap with the largest backlog on top
  size_t count, capacity;
  Allocate *allocate;
  Release *release_spent; // for the chunks of a large backlog that has been delivered; or NULL
} LogQueue;

// The line's text follows it in memory.
typedef struct {
  RunLog *log;
  bool is_notice;
  Line line;
} BatchEntry;

typedef struct {
  Buffer entries;
  size_t count;
} Batch;

typedef struct {
  Load load;
  size_t line_overhead; // the bytes that a beat adds to each line
  const size_t *proven; // by process, the most lines that Core has taken at once; or NULL
} BatchLimits;

void log_queue_init(LogQueue *queue, size_t max_bytes);
void log_queue_free(LogQueue *queue);

// NULL without memory. After log_queue_close the queue frees the log when it is done with it.
RunLog *log_queue_open(LogQueue *queue, size_t process, int64_t run_id);
void log_queue_close(LogQueue *queue, RunLog *log);

// Text with NULL data is counted as dropped.
void log_queue_push(LogQueue *queue, RunLog *log, Stream stream, int64_t time_ms, Text text,
                    bool cut);

// Copies lines into an empty batch, one from each run in turn. One batch is out at a time.
void log_queue_take(LogQueue *queue, Batch *batch, BatchLimits limits, int64_t time_ms);

// Removes the batch's first `delivered` entries from the queue, and empties the batch.
void log_queue_settle(LogQueue *queue, Batch *batch, size_t delivered);

// Drops the batch's first line, which Core will never take, unless it is a notice.
void log_queue_reject_first(LogQueue *queue, const Batch *batch);

// For log_ends.c. A log that is given up gets no notice, and a renewed notice counts every drop so
// far, even if Core may have stored an earlier one.
void log_queue_drop_oldest(LogQueue *queue, RunLog *log);
void log_queue_give_up(LogQueue *queue, RunLog *log);
void log_queue_renew_notice(RunLog *log);

// Counts all that is queued as dropped, and returns how many dropped lines Core has not been told
// of. No batch may be out.
int64_t log_queue_abandon(LogQueue *queue);

static inline bool log_queue_is_empty(const LogQueue *queue) {
  return list_is_empty(&queue->pending);
}

// The most lines that one run may have in a batch.
static inline size_t batch_allowance(const BatchLimits *limits, const RunLog *log) {
  return limits->proven ? pace_allowance(limits->proven[log->process]) : SIZE_MAX;
}

static inline const BatchEntry *batch_first(const Batch *batch) {
  return (const BatchEntry *)batch->entries.data;
}

static inline const BatchEntry *batch_next(const BatchEntry *entry) {
  return (const BatchEntry *)((const char *)&entry->line + line_footprint(&entry->line));
}
