#include "protocol/log_ends.h"

#include "units.h"

static LogQueue queue;
static Batch batch;

static RunLog *open_with(int lines) {
  RunLog *log = log_queue_open(&queue, 0, 1);
  while (lines-- > 0) log_queue_push(&queue, log, STREAM_STDOUT, 0, TEXT("a line"), false);
  return log;
}

static BatchLimits at_most(size_t lines) {
  return (BatchLimits){.load = {lines, SIZE_MAX}};
}

static void take(size_t lines) {
  log_queue_take(&queue, &batch, at_most(lines), 0);
}

static int share_of(const RunLog *log) {
  int share = 0;
  const BatchEntry *entry = batch_first(&batch);
  for (size_t i = 0; i < batch.count; i++, entry = batch_next(entry)) share += entry->log == log;
  return share;
}

static bool is_notice_of(const BatchEntry *entry, int64_t lines) {
  char start[64];
  int size = snprintf(start, sizeof start, "[Synapsys] dropped %lld log line", (long long)lines);
  return entry->is_notice && memcmp(line_text(&entry->line).data, start, (size_t)size) == 0;
}

static void shares_a_batch(void) {
  log_queue_init(&queue, 1 << 20);
  RunLog *loud = open_with(1000), *also_loud = open_with(1000), *quiet = open_with(4);
  take(100);
  CHECK(share_of(quiet) == 4, "a quiet run gets all its lines through");
  CHECK(share_of(loud) == 48 && share_of(also_loud) == 48, "loud runs halve the rest");
}

static void takes_turns(void) {
  log_queue_init(&queue, 1 << 20);
  RunLog *logs[6];
  for (int i = 0; i < 6; i++) logs[i] = open_with(10);
  for (int turn = 0; turn < 12; turn += 2) {
    take(2);
    CHECK(share_of(logs[turn % 6]) == 1 && share_of(logs[turn % 6 + 1]) == 1, "no run starves");
    log_queue_settle(&queue, &batch, batch.count);
  }
}

static void overflows_from_the_largest(void) {
  log_queue_init(&queue, 8192);
  RunLog *quiet = open_with(5), *loud = open_with(1000);
  int64_t dropped = queue.dropped;
  CHECK(dropped > 0 && dropped + queue.lines == 1005, "every line is queued or counted");
  take(SIZE_MAX);
  CHECK(share_of(quiet) == 5, "the smaller backlog loses nothing");
  int64_t sequence = dropped;
  const BatchEntry *entry = batch_first(&batch);
  for (size_t i = 0; i < batch.count; i++, entry = batch_next(entry)) {
    if (entry->log != loud) continue;
    CHECK(is_notice_of(entry, dropped) == (sequence == dropped), "the notice stands in the gap");
    CHECK(entry->line.sequence == sequence++, "the newest lines are the ones kept");
  }
  CHECK(sequence == 1001, "the last line is kept");
}

static void overflows_a_little_at_a_time(void) {
  for (size_t limit = 4096; limit <= 1 << 20; limit += limit / 8) {
    log_queue_init(&queue, limit);
    RunLog *log = open_with(0);
    int64_t most = 0;
    while (queue.dropped <= 3 * most) {
      log_queue_push(&queue, log, STREAM_STDOUT, 0, TEXT("a line"), false);
      if (queue.lines > most) most = queue.lines;
      CHECK(2 * queue.lines >= most, "overflow leaves at least half of what the queue held");
    }
    log_queue_free(&queue);
  }
}

static void numbers_a_notice_afresh(void) {
  log_queue_init(&queue, 8192);
  open_with(2);
  take(2);
  log_queue_reject_first(&queue, &batch);
  log_queue_settle(&queue, &batch, 0);
  take(2);
  const BatchEntry *notice = batch_next(batch_first(&batch));
  CHECK(batch_first(&batch)->line.sequence == 2, "the line after the refused one is kept");
  CHECK(is_notice_of(notice, 1) && notice->line.sequence == 3, "Core has seen neither number");
}

static void spares_lines_in_flight(void) {
  log_queue_init(&queue, 4096);
  RunLog *log = open_with(5);
  take(5);
  while (queue.dropped < 5) log_queue_push(&queue, log, STREAM_STDOUT, 0, TEXT("more"), false);
  int64_t dropped = queue.dropped;
  log_queue_settle(&queue, &batch, 5);
  CHECK(queue.dropped == dropped - 5, "delivered lines are not counted as dropped");
}

static void frees_ended_runs(void) {
  log_queue_init(&queue, 4096);
  log_queue_close(&queue, open_with(3));
  take(10);
  log_queue_settle(&queue, &batch, 0);
  CHECK(queue.count == 1 && queue.lines == 3, "a failed beat loses nothing");
  take(10);
  log_queue_settle(&queue, &batch, 3);
  CHECK(queue.count == 0 && queue.bytes == 0 && log_queue_is_empty(&queue), "nothing is left");
}

static void bounds_ended_runs(void) {
  log_queue_init(&queue, 4096);
  for (int i = 0; i < 100000; i++) log_queue_close(&queue, open_with(1));
  CHECK(queue.count <= 65536, "a long outage keeps a bounded number of logs");
  CHECK(log_queue_abandon(&queue) == 100000, "the lines of forgotten logs are still counted");
}

static void limits_an_unproven_process(void) {
  log_queue_init(&queue, 1 << 20);
  RunLog *proven = open_with(3000), *unproven = open_with(3000);
  unproven->process = 1;
  log_queue_take(&queue, &batch, (BatchLimits){{SIZE_MAX, SIZE_MAX}, 0, (size_t[]){500, 0}}, 0);
  CHECK(share_of(proven) == 3000 && share_of(unproven) == 500, "each has its own allowance");
}

static void keeps_each_end(void) {
  log_queue_init(&queue, 1 << 20);
  RunLog *loud = open_with(1000), *also_loud = open_with(2000), *quiet = open_with(4);
  log_queue_keep_ends(&queue, at_most(206));
  take(206);
  CHECK(share_of(quiet) == 4, "a short log stays whole");
  CHECK(share_of(loud) == 100 && share_of(also_loud) == 100, "long ones halve the rest");
  CHECK(is_notice_of(batch_first(&batch), 901), "a notice counts the gap");
  CHECK(batch_first(&batch)->line.sequence == 901, "and stands in it");
  log_queue_settle(&queue, &batch, batch.count);
  CHECK(log_queue_is_empty(&queue) && queue.dropped == 901 + 1901, "the last lines all went");
}

static void puts_failures_first(void) {
  log_queue_init(&queue, 1 << 20);
  for (int i = 0; i < 100; i++) open_with(50);
  RunLog *failed = open_with(50);
  log_queue_push(&queue, failed, STREAM_STDERR, 0, TEXT("the reason"), false);
  log_queue_keep_ends(&queue, at_most(100));
  take(100);
  CHECK(share_of(failed) == 32, "a run that ends on stderr has room for a traceback");
  log_queue_settle(&queue, &batch, batch.count);
  CHECK(log_queue_is_empty(&queue), "what is kept fits");
}

const Unit log_queue_units[] = {
    {"the log queue holds each process to its allowance", limits_an_unproven_process},
    {"the log queue keeps the end of each run for the final beat", keeps_each_end},
    {"the log queue prefers failures when the final beat is too small for all",
     puts_failures_first},
    {"the log queue shares a batch fairly", shares_a_batch},
    {"the log queue serves runs in turn when a batch is too small for all", takes_turns},
    {"the log queue overflows from the front of the largest backlog", overflows_from_the_largest},
    {"the log queue overflows a little at a time, at any size", overflows_a_little_at_a_time},
    {"the log queue gives a drop notice a number that was never sent", numbers_a_notice_afresh},
    {"the log queue counts no line that overflowed on its way to Core", spares_lines_in_flight},
    {"the log queue frees an ended run's log once it is delivered", frees_ended_runs},
    {"the log queue bounds the logs of ended runs", bounds_ended_runs},
    {0},
};
