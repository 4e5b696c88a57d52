#include "protocol/pace.h"

#include <stdint.h>

#include "units.h"

enum { LINE_BYTES = 200, MIB = 1 << 20 };

#define TIMEOUT 5.0

// A Core, and whatever stands in front of it. A limit of 0 is none.
typedef struct {
  double round_trip, line_seconds;
  size_t byte_limit;
  BeatResult past_the_limit;
} Server;

static Pace pace;
static size_t proven_lines, last_lines;
static int failures;

static void begin(void) {
  pace = pace_new(100000, 16 << 20, TIMEOUT);
  pace_learn(&pace, BEAT_DELIVERED, (Load){0, 0}, 0.001);
  proven_lines = 0;
  failures = 0;
}

static size_t lines_in(Load load) {
  size_t lines = load.bytes / LINE_BYTES, allowance = pace_allowance(proven_lines);
  if (lines > allowance) lines = allowance;
  return lines < load.lines ? lines : load.lines;
}

// For one process with lines to spare. Returns how many the last beat carried.
static size_t beat(Server server, int times) {
  while (times-- > 0) {
    size_t lines = last_lines = lines_in(pace_next(&pace, 1000)), bytes = lines * LINE_BYTES;
    double seconds = server.round_trip + server.line_seconds * (double)lines;
    BeatResult result = seconds < TIMEOUT ? BEAT_DELIVERED : BEAT_TIMED_OUT;
    if (server.byte_limit && bytes > server.byte_limit) result = server.past_the_limit;
    pace_learn(&pace, result, (Load){lines, bytes}, seconds);
    if (result == BEAT_DELIVERED && lines > proven_lines) proven_lines = lines;
    failures += result != BEAT_DELIVERED;
  }
  return last_lines;
}

static const Server fast = {.round_trip = 0.001, .line_seconds = 35e-6};

static void starts_small_and_grows(void) {
  begin();
  CHECK(beat(fast, 1) == 500, "the first batch is small");
  CHECK(beat(fast, 2) >= 25000, "the third is large");
}

static void settles_at_any_speed(void) {
  const double round_trips[] = {0.001, 0.1, 1.5, 3};
  for (size_t i = 0; i < COUNT_OF(round_trips); i++) {
    for (int micros = 20; micros < 4000; micros *= 3) {
      Server server = {.round_trip = round_trips[i], .line_seconds = micros * 1e-6};
      begin();
      pace.round_trip = server.round_trip;
      double share = (double)beat(server, 20) * server.line_seconds / (TIMEOUT - server.round_trip);
      CHECK(failures == 0, "no beat times out");
      CHECK(share > 0.2 && share < 0.3, "lines take a quarter of the time that is to spare");
    }
  }
}

static void backs_off_in_time(void) {
  begin();
  Server server = fast;
  for (int i = 0; i < 8; i++, server.line_seconds *= 3) beat(server, 3);
  CHECK(failures == 0 && last_lines < 25, "it follows a Core that slows down");
  CHECK(beat(fast, 3) >= 25000, "and one that recovers");
}

static void tells_the_round_trip_from_the_lines(void) {
  begin();
  beat(fast, 5);
  CHECK(beat((Server){.round_trip = 3, .line_seconds = 35e-6}, 10) > 5000 && failures == 0,
        "a slow round trip is not blamed on the lines for long");
}

static void distrusts_small_beats(void) {
  begin();
  Server slow = {.round_trip = 0.001, .line_seconds = 0.002};
  size_t usual = beat(slow, 5);
  for (size_t lines = 1; lines < 1000; lines++)
    pace_learn(&pace, BEAT_DELIVERED, (Load){lines % 9, 0}, 0.002 * (double)(lines % 9) + 0.001);
  pace_learn(&pace, BEAT_DELIVERED, (Load){9, 0}, 0.019);
  CHECK(beat(slow, 1) < usual * 11 / 10,
        "the time of a few lines does not pass for the round trip");
}

static void remembers_a_limit(void) {
  const size_t limits[] = {16 << 10, 64 << 10, 300 << 10, MIB, 2 << 20};
  for (size_t i = 0; i < COUNT_OF(limits); i++) {
    Server proxy = {0.001, 35e-6, limits[i], BEAT_TOO_LARGE};
    begin();
    CHECK(beat(proxy, 200) * LINE_BYTES >= limits[i] / 3, "it uses much of the limit");
    CHECK(failures <= (limits[i] == MIB ? 1 : 2), "few refusals teach it");
    CHECK(lines_in(pace_final(&pace, 1000, 10)) * LINE_BYTES <= limits[i], "the final beat fits");
    CHECK(beat(fast, 100) >= 25000, "it finds out when the limit is lifted");
  }
}

static void learns_a_limit_from_any_failure(void) {
  for (BeatResult result = BEAT_TIMED_OUT; result <= BEAT_BROKE_OFF; result++) {
    begin();
    beat(fast, 5);
    CHECK(beat((Server){0.001, 35e-6, MIB, result}, 300) > 1500, "lines keep flowing");
    CHECK(failures <= 10, "it tries a larger beat less and less often");
  }
}

static void shrugs_off_chance(void) {
  begin();
  unsigned seed = 1;
  size_t delivered = 0;
  for (int i = 0; i < 5000; i++) {
    bool fails = rand_r(&seed) % 10 == 0;
    size_t lines = beat(fails ? (Server){0, 0, 1, BEAT_BROKE_OFF} : fast, 1);
    delivered += fails ? 0 : lines;
  }
  CHECK(delivered / 5000 > 25000, "failures that have nothing to do with size do not wear it down");
}

static void survives_an_outage(void) {
  for (int length = 1; length < 20; length++) {
    begin();
    beat(fast, 5);
    beat((Server){.round_trip = 60}, length);
    CHECK(pace_next(&pace, 1000).lines <= 100, "little is sent in an outage");
    CHECK(beat(fast, 4) >= 25000, "the pace returns after it");
  }
}

static void sizes_the_final_beat(void) {
  begin();
  CHECK(lines_in(pace_final(&pace, 1000, 10)) == 500, "an unknown Core gets little");
  CHECK(lines_in(pace_final(&pace, 1000, 1)) <= 125, "and less when time is short");
  size_t usual = beat(fast, 5);
  pace_learn(&pace, BEAT_FAILED, (Load){usual, usual * LINE_BYTES}, 0);
  CHECK(lines_in(pace_final(&pace, 1000, 10)) + 1 >= usual, "a known one gets what it has taken");
  CHECK(lines_in(pace_final(&pace, 1000, 1)) <= usual / 5, "in the time that is left");
}

static void keeps_to_the_settings(void) {
  pace = pace_new(20, 4000, TIMEOUT);
  Load load = pace_next(&pace, 1000);
  CHECK(load.lines == 20 && load.bytes == 3000, "the settings bound the whole request");
  CHECK(pace_next(&pace, 5000).bytes == 400, "lines keep a tenth");
}

const Unit pace_units[] = {
    {"the pace starts small, and soon passes 25,000 lines on a fast Core", starts_small_and_grows},
    {"the pace settles on a Core of any speed, without a timeout", settles_at_any_speed},
    {"the pace backs off before a timeout", backs_off_in_time},
    {"the pace tells a slow round trip from slow lines", tells_the_round_trip_from_the_lines},
    {"the pace is not misled by a long run of small beats", distrusts_small_beats},
    {"the pace remembers a proxy's limit", remembers_a_limit},
    {"the pace learns a limit that shows only as failures", learns_a_limit_from_any_failure},
    {"the pace stays high on a network that fails at random", shrugs_off_chance},
    {"the pace recovers from an outage", survives_an_outage},
    {"the pace sizes the final beat by what Core has taken", sizes_the_final_beat},
    {"the pace keeps to the settings", keeps_to_the_settings},
    {0},
};
