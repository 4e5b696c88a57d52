#include "protocol/log_queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  MAX_LOGS = 65536,    // past this many, an ended run's log is counted and forgotten
  KEPT_BYTES = 262144, // a backlog of this size is likely to come again
};

static void place(LogQueue *queue, RunLog *log, size_t rank) {
  queue->by_size[rank] = log;
  log->rank = rank;
}

static void rerank(LogQueue *queue, RunLog *log) {
  RunLog **heap = queue->by_size;
  size_t rank = log->rank, bytes = log->backlog.bytes;
  for (; rank > 0 && heap[(rank - 1) / 2]->backlog.bytes < bytes; rank = (rank - 1) / 2)
    place(queue, heap[(rank - 1) / 2], rank);
  for (size_t child; (child = 2 * rank + 1) < queue->count; rank = child) {
    if (child + 1 < queue->count && heap[child + 1]->backlog.bytes > heap[child]->backlog.bytes)
      child++;
    if (heap[child]->backlog.bytes <= bytes) break;
    place(queue, heap[child], rank);
  }
  place(queue, log, rank);
}

// Follows every change to a backlog that took `before` bytes.
static void account(LogQueue *queue, RunLog *log, size_t before) {
  if (log->backlog.bytes == before) return;
  queue->bytes += log->backlog.bytes - before;
  rerank(queue, log);
}

static void count_dropped(LogQueue *queue, RunLog *log, int64_t lines, int64_t last_sequence) {
  queue->dropped += lines;
  log->dropped += lines;
  log->last_dropped = last_sequence;
}

static void drop_oldest_chunk(LogQueue *queue, RunLog *log) {
  size_t before = log->backlog.bytes;
  int64_t last_sequence, lines = (int64_t)backlog_drop_chunk(&log->backlog, &last_sequence);
  queue->lines -= lines;
  count_dropped(queue, log, lines, last_sequence);
  account(queue, log, before);
}

// False if overflow has already taken the line.
static bool remove_line(LogQueue *queue, RunLog *log, int64_t sequence) {
  const Line *oldest = cursor_line(backlog_begin(&log->backlog));
  if (!oldest || oldest->sequence != sequence) return false;
  size_t before = log->backlog.bytes;
  backlog_pop(&log->backlog, queue->bytes > KEPT_BYTES ? queue->release_spent : NULL);
  queue->lines--;
  account(queue, log, before);
  return true;
}

static void destroy(LogQueue *queue, RunLog *log) {
  while (log->backlog.oldest) drop_oldest_chunk(queue, log);
  list_remove(&log->pending);
  RunLog *last = queue->by_size[--queue->count];
  if (last != log) {
    last->rank = log->rank;
    rerank(queue, last);
  }
  free(log);
}

static void retire_if_done(LogQueue *queue, RunLog *log) {
  if (log->in_batch || log->backlog.oldest || log->dropped > 0 || log->notice.sequence) return;
  list_remove(&log->pending);
  if (log->closed) destroy(queue, log);
}

void log_queue_init(LogQueue *queue, size_t max_bytes) {
  *queue = (LogQueue){.max_bytes = max_bytes, .allocate = malloc};
  list_init(&queue->pending);
}

void log_queue_free(LogQueue *queue) {
  log_queue_abandon(queue);
  for (size_t i = 0; i < queue->count; i++) free(queue->by_size[i]);
  free(queue->by_size);
}

RunLog *log_queue_open(LogQueue *queue, size_t process, int64_t run_id) {
  if (queue->count == queue->capacity) {
    size_t capacity = queue->capacity ? 2 * queue->capacity : 8;
    RunLog **grown = realloc(queue->by_size, capacity * sizeof(RunLog *));
    if (!grown) return NULL;
    queue->by_size = grown;
    queue->capacity = capacity;
  }
  RunLog *log = malloc(sizeof *log);
  if (!log) return NULL;
  *log = (RunLog){.process = process, .run_id = run_id};
  place(queue, log, queue->count++);
  return log;
}

void log_queue_close(LogQueue *queue, RunLog *log) {
  log->closed = true;
  if (queue->count > MAX_LOGS && !log->in_batch)
    destroy(queue, log);
  else
    retire_if_done(queue, log);
}

void log_queue_push(LogQueue *queue, RunLog *log, Stream stream, int64_t time_ms, Text text,
                    bool cut) {
  Line line = {++log->last_sequence, time_ms, (uint32_t)text.size, (uint8_t)stream, cut};
  size_t before = log->backlog.bytes;
  if (text.data && backlog_push(&log->backlog, &line, text.data, queue->allocate))
    queue->lines++;
  else
    count_dropped(queue, log, 1, line.sequence);
  list_append(&queue->pending, &log->pending);
  account(queue, log, before);
  while (queue->bytes > queue->max_bytes) drop_oldest_chunk(queue, queue->by_size[0]);
}

// Core keeps the first line under each number, so a notice needs one that was never sent: that of
// the last dropped line if possible, which puts the notice in the gap.
static void prepare_notice(RunLog *log) {
  if (log->dropped == 0 || log->notice.sent) return;
  if (!log->notice.sequence)
    log->notice.sequence =
        log->last_dropped > log->last_sent ? log->last_dropped : ++log->last_sequence;
  log->notice.count += log->dropped;
  log->dropped = 0;
}

// False if the line does not fit. The first always may, or it would block the queue for good.
static bool copy_line(Batch *batch, BatchLimits *room, BatchEntry entry, const char *text) {
  size_t cost = entry.line.size + room->line_overhead;
  size_t footprint = offsetof(BatchEntry, line) + line_footprint(&entry.line);
  if (room->load.lines == 0 || (cost > room->load.bytes && batch->count > 0) ||
      !buffer_reserve(&batch->entries, footprint))
    return false;
  char *end = batch->entries.data + batch->entries.size;
  memcpy(end, &entry, sizeof entry);
  memcpy(end + sizeof entry, text, entry.line.size);
  batch->entries.size += footprint;
  batch->count++;
  room->load.lines--;
  room->load.bytes -= cost < room->load.bytes ? cost : room->load.bytes;
  entry.log->in_batch = true;
  entry.log->taken++;
  if (entry.line.sequence > entry.log->last_sent) entry.log->last_sent = entry.line.sequence;
  return true;
}

static bool has_untaken(const RunLog *log) {
  return cursor_line(log->cursor) || (log->notice.sequence && !log->notice_taken);
}

static bool take_next(RunLog *log, Batch *batch, BatchLimits *room, int64_t time_ms) {
  const Line *line = cursor_line(log->cursor);
  bool notice_due = log->notice.sequence && !log->notice_taken;
  if (line && !(notice_due && log->notice.sequence < line->sequence)) {
    cursor_advance(&log->cursor);
    return copy_line(batch, room, (BatchEntry){log, false, *line}, line_text(line).data);
  }
  char text[120];
  int size = snprintf(text, sizeof text,
                      "[Synapsys] dropped %" PRId64 " log line%s that could not be delivered",
                      log->notice.count, log->notice.count == 1 ? "" : "s");
  Line notice = {log->notice.sequence, time_ms, (uint32_t)size, STREAM_STDERR, false};
  if (!copy_line(batch, room, (BatchEntry){log, true, notice}, text)) return false;
  log->notice_taken = log->notice.sent = true;
  return true;
}

void log_queue_take(LogQueue *queue, Batch *batch, BatchLimits room, int64_t time_ms) {
  RunLog *round = NULL, **tail = &round;
  size_t entrants = 0;
  for (Link *link = queue->pending.next; link != &queue->pending && entrants < room.load.lines;
       link = link->next, entrants++) {
    RunLog *log = LIST_ITEM(link, RunLog, pending);
    prepare_notice(log);
    log->cursor = backlog_begin(&log->backlog);
    log->taken = 0;
    log->notice_taken = false;
    log->next_in_round = NULL;
    *tail = log;
    tail = &log->next_in_round;
  }
  for (RunLog **turn = &round; round; turn = *turn ? turn : &round) {
    RunLog *log = *turn;
    if (!take_next(log, batch, &room, time_ms)) return;
    if (has_untaken(log) && log->taken < batch_allowance(&room, log))
      turn = &log->next_in_round;
    else
      *turn = log->next_in_round;
  }
}

static void mark_delivered(LogQueue *queue, const BatchEntry *entry) {
  RunLog *log = entry->log;
  if (entry->is_notice) {
    queue->announced += log->notice.count;
    log->notice = (DropNotice){0};
  } else if (!remove_line(queue, log, entry->line.sequence)) {
    log->dropped--; // overflow took it while it was on its way
    queue->dropped--;
  }
  list_remove(&log->pending);
  list_append(&queue->pending, &log->pending);
}

void log_queue_settle(LogQueue *queue, Batch *batch, size_t delivered) {
  RunLog *involved = NULL;
  const BatchEntry *entry = batch_first(batch);
  for (size_t i = 0; i < batch->count; i++, entry = batch_next(entry)) {
    if (i < delivered) mark_delivered(queue, entry);
    if (!entry->log->in_batch) continue;
    entry->log->in_batch = false;
    entry->log->next_in_round = involved;
    involved = entry->log;
  }
  while (involved) {
    RunLog *log = involved;
    involved = log->next_in_round;
    retire_if_done(queue, log);
  }
  batch->count = 0;
  buffer_reset(&batch->entries, SIZE_MAX);
}

void log_queue_reject_first(LogQueue *queue, const Batch *batch) {
  const BatchEntry *entry = batch_first(batch);
  if (!entry->is_notice && remove_line(queue, entry->log, entry->line.sequence))
    count_dropped(queue, entry->log, 1, entry->line.sequence);
}

void log_queue_drop_oldest(LogQueue *queue, RunLog *log) {
  int64_t sequence = cursor_line(backlog_begin(&log->backlog))->sequence;
  remove_line(queue, log, sequence);
  count_dropped(queue, log, 1, sequence);
}

void log_queue_give_up(LogQueue *queue, RunLog *log) {
  while (log->backlog.oldest) drop_oldest_chunk(queue, log);
  list_remove(&log->pending);
}

void log_queue_renew_notice(RunLog *log) {
  if (log->dropped > 0) log->notice = (DropNotice){.count = log->notice.count};
}

int64_t log_queue_abandon(LogQueue *queue) {
  while (queue->bytes > 0) drop_oldest_chunk(queue, queue->by_size[0]);
  return queue->dropped - queue->announced;
}
