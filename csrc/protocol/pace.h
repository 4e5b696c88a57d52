// How much of the logs the next beat may carry: as much as Core takes in a quarter of the timeout.
// Core rolls back a beat that times out, states included, so every guess errs on the small side.
//
// Bytes are those of the beat's lines alone.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  BEAT_DELIVERED,
  BEAT_FAILED,    // in a way that its size cannot have caused
  BEAT_TOO_LARGE, // a 413
  BEAT_TIMED_OUT, // after the request was sent
  BEAT_BROKE_OFF, // likewise: a lost connection, or an error of Core's or a gateway's
} BeatResult;

typedef struct {
  size_t lines, bytes;
} Load;

typedef struct {
  size_t lines;
  double seconds;
} Timing;

typedef struct {
  size_t max_lines, max_request_bytes;
  double timeout;

  double round_trip; // the seconds of a beat without lines; 0 until one is seen
  double line_seconds;
  Timing first_slow_beat; // of those in a row; no lines if the last was not slow
  size_t proven_bytes;
  bool failing;
  unsigned strikes; // failures in a row of beats of about this size
  size_t struck_bytes;

  size_t ceiling;         // in bytes, after a failure that size may have caused
  unsigned ceiling_beats; // how many more large beats it lasts; 0 if there is none
  unsigned patience;      // how many the next one will last
} Pace;

Pace pace_new(size_t max_lines, size_t max_request_bytes, double timeout);

// `other_bytes` is the size of the request without its lines.
Load pace_next(const Pace *pace, size_t other_bytes);

// There is no second try, so this keeps to sizes that have got through, or are small.
Load pace_final(const Pace *pace, size_t other_bytes, double seconds_left);

void pace_learn(Pace *pace, BeatResult result, Load sent, double seconds);

// What a line costs Core grows with its process's history, so each process earns its own share.
size_t pace_allowance(size_t most_lines_delivered);
