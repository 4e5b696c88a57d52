#include "worker/child_tie.h"

#include "os/clock.h"

static void push_line(Lines *lines, Text line, bool cut) {
  ChildTie *tie = lines->owner;
  if (tie->slot->log == tie->run_log) // or else the run was given up, and another has begun
    roster_push_line(tie->roster, tie->slot, lines->stream, tie->time_ms, line, cut);
}

static Lines new_lines(ChildTie *tie, Stream stream) {
  return (Lines){.emit = push_line,
                 .owner = tie,
                 .stream = stream,
                 .max_characters = tie->roster->max_line_characters};
}

// One read's lines share a look at the clock and a turn at the lock.
static void split(ChildTie *tie, Lines *lines, Text bytes, bool is_last) {
  tie->time_ms = clock_wall_ms();
  roster_lock(tie->roster);
  lines_write(lines, bytes, false);
  if (is_last) lines_flush(lines);
  roster_unlock(tie->roster);
}

static void split_in_turn(ChildTie *tie, Lines *lines, Text bytes, bool is_last) {
  turnstile_enter(&tie->roster->children);
  split(tie, lines, bytes, is_last);
  turnstile_leave(&tie->roster->children);
}

static void write_bytes(ChildLog *log, Stream stream, Text bytes) {
  ChildTie *tie = LIST_ITEM(log, ChildTie, log);
  split_in_turn(tie, &tie->streams[stream], bytes, false);
}

static void say(ChildLog *log, Stream stream, Text whole_lines) {
  ChildTie *tie = LIST_ITEM(log, ChildTie, log);
  Lines lines = new_lines(tie, stream);
  split_in_turn(tie, &lines, whole_lines, true);
}

static void hear(StopListener *listener, StopReason reason, double bodies_deadline) {
  ChildTie *tie = LIST_ITEM(listener, ChildTie, listener);
  if (tie->stoppable && reason != STOP_NONE)
    child_cancel(tie->child, reason == STOP_REQUESTED ? CANCEL_STOP : CANCEL_SHUTDOWN);
  child_end_by(tie->child, bodies_deadline);
}

void child_tie_init(ChildTie *tie, Roster *roster, Slot *slot) {
  *tie = (ChildTie){.log = {write_bytes, say},
                    .listener = {.hear = hear},
                    .roster = roster,
                    .slot = slot,
                    .run_log = slot->log};
  tie->streams[STREAM_STDOUT] = new_lines(tie, STREAM_STDOUT);
  tie->streams[STREAM_STDERR] = new_lines(tie, STREAM_STDERR);
}

void child_tie_listen(ChildTie *tie, Child *child, bool stoppable) {
  tie->child = child;
  tie->stoppable = stoppable;
  roster_listen(tie->roster, tie->slot, &tie->listener);
}

void child_tie_unlisten(ChildTie *tie) {
  roster_unlisten(tie->roster, &tie->listener);
}

void child_tie_flush(ChildTie *tie) {
  split(tie, &tie->streams[STREAM_STDOUT], TEXT(""), true);
  split(tie, &tie->streams[STREAM_STDERR], TEXT(""), true);
}
