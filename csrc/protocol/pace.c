#include "protocol/pace.h"

#include <math.h>

#define SHARE_OF_TIMEOUT 0.25
#define SLOWEST_LINE_SECONDS 0.002 // assumed at first; seen on a Core with a very long history

enum {
  GROWTH = 8, // from what has got through to what is tried next
  FIRST_LINES = 500,
  FIRST_BYTES = 256 << 10,
  FEW_LINES = 8,          // their time is lost in that of the round trip
  OUTAGE_LINES = 100,     // so that little is encoded in vain
  COMMON_LIMIT = 1000000, // just under the 1 MiB that nginx and others allow by default
  SMALLEST_LIKELY_LIMIT = 8 << 10,
  MOST_STRIKES = 4,
  FIRST_PATIENCE = 16,
  PATIENCE_WITH_A_LIMIT = 256,
  MOST_PATIENCE = 1024,
};

static size_t least(size_t a, size_t b) {
  return a < b ? a : b;
}

static size_t most(size_t a, size_t b) {
  return a > b ? a : b;
}

static size_t less(size_t a, size_t b) {
  return a - least(a, b);
}

Pace pace_new(size_t max_lines, size_t max_request_bytes, double timeout) {
  return (Pace){
      .max_lines = max_lines,
      .max_request_bytes = max_request_bytes,
      .timeout = timeout,
      .line_seconds = SLOWEST_LINE_SECONDS,
      .patience = FIRST_PATIENCE,
  };
}

size_t pace_allowance(size_t most_lines_delivered) {
  return most(FIRST_LINES, GROWTH * most_lines_delivered);
}

// The seconds that the lines of a beat should take.
static double aim(const Pace *pace, double timeout) {
  return SHARE_OF_TIMEOUT * fmax(timeout - pace->round_trip, timeout / 100);
}

// Lines keep a tenth of the setting even when the processes alone fill the request.
static Load within_settings(const Pace *pace, double timeout, size_t bytes, size_t other_bytes) {
  size_t room = most(less(pace->max_request_bytes, other_bytes), pace->max_request_bytes / 10);
  double lines = aim(pace, timeout) / pace->line_seconds;
  return (Load){(size_t)fmin(fmax(lines, 0), (double)pace->max_lines), least(bytes, room)};
}

Load pace_next(const Pace *pace, size_t other_bytes) {
  size_t bytes = most(FIRST_BYTES, GROWTH * pace->proven_bytes);
  // A stop on the way up, so that one refusal is enough to learn the commonest limit.
  size_t common = less(COMMON_LIMIT, other_bytes);
  if (common > FIRST_BYTES && pace->proven_bytes < common / 4 * 3) bytes = least(bytes, common);
  if (pace->ceiling_beats > 0) bytes = least(bytes, pace->ceiling);
  Load load = within_settings(pace, pace->timeout, bytes, other_bytes);
  if (pace->failing) load.lines = least(load.lines, OUTAGE_LINES);
  return load;
}

Load pace_final(const Pace *pace, size_t other_bytes, double seconds_left) {
  size_t untried = pace->ceiling_beats > 0 ? least(FIRST_BYTES, pace->ceiling / 2) : FIRST_BYTES;
  return within_settings(pace, fmin(pace->timeout, seconds_left), most(pace->proven_bytes, untried),
                         other_bytes);
}

// If beats stay slow while their lines fall to a quarter, the time is not spent on lines.
static void learn_from_slow_beats(Pace *pace, Timing now) {
  Timing *first = &pace->first_slow_beat;
  if (now.seconds - pace->round_trip < 1.1 * aim(pace, pace->timeout)) {
    *first = (Timing){0};
  } else if (first->lines == 0) {
    *first = now;
  } else if (4 * now.lines <= first->lines) {
    double slope = fmax(first->seconds - now.seconds, 0) / (double)(first->lines - now.lines);
    pace->round_trip = fmax(pace->round_trip, now.seconds - slope * (double)now.lines);
    *first = now;
  }
}

static void learn_time(Pace *pace, size_t lines, double seconds) {
  bool few = lines <= FEW_LINES;
  if (pace->round_trip == 0 || seconds < pace->round_trip)
    pace->round_trip = seconds;
  else if (few)
    pace->round_trip += (seconds - pace->round_trip) / 4;
  else
    learn_from_slow_beats(pace, (Timing){lines, seconds});

  // The round trip is only an estimate, so the next beat must fit even if lines took all the time.
  double wanted = aim(pace, pace->timeout), excess = seconds - pace->round_trip;
  double at_worst = fmin(wanted + 2 * pace->round_trip, 0.8 * pace->timeout);
  double growth = fmax(at_worst / seconds, 1.1);
  if (excess * growth > wanted) growth = wanted / excess;
  if (few) growth = fmax(growth, 2);
  double line_seconds = wanted / (lines > 0 ? growth * (double)lines : 2);
  // A quick beat shows only that Core takes at least so much.
  if (line_seconds < pace->line_seconds || (!few && excess > wanted / GROWTH))
    pace->line_seconds = line_seconds;
}

static void learn_delivery(Pace *pace, Load sent, double seconds) {
  learn_time(pace, sent.lines, fmax(seconds, 1e-6));
  pace->proven_bytes = most(pace->proven_bytes, sent.bytes);
  if (sent.bytes >= pace->struck_bytes / 4 * 3) pace->strikes = 0;
  if (sent.bytes > pace->ceiling / 2 * 3) pace->patience = FIRST_PATIENCE;
  if (pace->ceiling_beats > 0 && sent.bytes >= pace->ceiling / 2) pace->ceiling_beats--;
}

// In time a larger beat is tried again, but less and less often.
static void set_ceiling(Pace *pace, size_t failed_bytes, unsigned beats) {
  if (pace->proven_bytes >= failed_bytes) pace->proven_bytes = 0;
  bool is_ample = pace->proven_bytes >= COMMON_LIMIT / 2;
  pace->ceiling = most(pace->proven_bytes, is_ample ? 0 : failed_bytes / 3);
  if (beats > pace->ceiling_beats) pace->ceiling_beats = beats;
}

// A size that has got through before probably failed by chance, unless it keeps failing.
static void suspect_size(Pace *pace, Load sent) {
  pace->struck_bytes = sent.bytes;
  if (sent.bytes <= pace->proven_bytes / 2 * 3 && ++pace->strikes < MOST_STRIKES) return;
  pace->strikes = 0;
  set_ceiling(pace, sent.bytes, pace->patience);
  pace->patience = (unsigned)least(4 * (size_t)pace->patience, MOST_PATIENCE);
}

void pace_learn(Pace *pace, BeatResult result, Load sent, double seconds) {
  if (result == BEAT_DELIVERED) {
    learn_delivery(pace, sent, seconds);
  } else if (result == BEAT_TOO_LARGE && sent.lines > 0) {
    set_ceiling(pace, sent.bytes,
                sent.bytes < SMALLEST_LIKELY_LIMIT ? FIRST_PATIENCE : PATIENCE_WITH_A_LIMIT);
  } else if (result != BEAT_FAILED && !pace->failing && sent.lines > OUTAGE_LINES) {
    suspect_size(pace, sent);
  }
  if (result == BEAT_TIMED_OUT && sent.lines > 0)
    pace->line_seconds = aim(pace, pace->timeout) / (SHARE_OF_TIMEOUT * (double)sent.lines);
  else if (result == BEAT_TIMED_OUT) // so lines were not the cause
    pace->line_seconds = fmin(pace->line_seconds, SLOWEST_LINE_SECONDS);
  pace->failing = result != BEAT_DELIVERED && result != BEAT_TOO_LARGE;
}
