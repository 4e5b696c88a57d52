// Usage: model STEPS SEED
#include "model.h"
#include "os/clock.h"
#include "worker/heartbeat.h"

#define INTERVAL 1.0
#define BUDGET 10.0
#define TIMEOUT 0.2
#define LATE (BUDGET - TIMEOUT / 2)

enum { LONGEST_LIFE = 4000, KEPT_REPLIES = 8 };

// What the pretended Lua side has done, which no model informs.
typedef struct {
  bool in_flight, begun, held;
  int64_t run_id, last_begun_token, last_ack_token;
} Body;

static struct {
  Roster roster;
  Exchange exchange;
  Heartbeat heartbeat;
  ExchangeOptions options;
  Expected expected[PROCESSES];
  Body bodies[PROCESSES];

  json_t *beat; // in flight
  Reply replies[KEPT_REPLIES];
  unsigned reply_count;
  bool has_beaten, shutting_down, is_late, heard_last_beat, finished;
  int final_beats, second_tries;
  int64_t reported_lost, written_at_finish, announced_before_final;

  // How long the pretended Core takes for a line, and the most bytes that its proxy lets through.
  double line_seconds;
  size_t proxy_limit;
} world;

static uint64_t random_state;
static long steps, beats, runs, dropped;

unsigned roll(unsigned limit) {
  random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (unsigned)(random_state >> 33) % limit;
}

static void check_report(const json_t *report, unsigned index) {
  const Expected *expected = &world.expected[index];
  Body *body = &world.bodies[index];
  int64_t ack_token = integer_at(report, "ackToken");
  int64_t run_id = json_object_get(report, "runId") ? integer_at(report, "runId") : 0;
  CHECK(text_equals(text_at(report, "name"), text_of(process_names[index])),
        "every beat names every process");
  CHECK(ack_token >= body->last_ack_token, "ackToken never falls");
  CHECK(ack_token <= expected->ack_token, "ackToken never passes an unhandled command");
  CHECK(ack_token == expected->ack_token, "a handled command is acknowledged");
  CHECK(run_id == body->run_id, "a run's id never changes");
  CHECK(text_equals(text_at(report, "currentState"), text_of(expected_state(expected))),
        "the state is the contract's");
  body->last_ack_token = ack_token;
}

static bool any_in_flight(void) {
  for (int i = 0; i < PROCESSES; i++)
    if (world.bodies[i].in_flight) return true;
  return false;
}

// These two take the place of the real sender.
void sender_send(Sender *sender, Transfer *transfer) {
  (void)sender;
  transfer->active = true;
  if (transfer == &world.heartbeat.probe) return;
  CHECK(!world.beat, "beats never overlap");
  if (world.shutting_down && world.final_beats == 1 && !transfer->attempt.sent) {
    CHECK(++world.second_tries == 1, "a final beat that could not be sent has one more try");
    world.beat = read_beat(buffer_text(&world.exchange.request));
    transfer->attempt.sent = true;
    return;
  }
  transfer->attempt.sent = true;
  CHECK(!world.shutting_down || ++world.final_beats == 1, "there is at most one final beat");
  CHECK(!world.shutting_down || world.is_late || !any_in_flight(),
        "the final beat waits for the bodies");
  world.beat = read_beat(buffer_text(&world.exchange.request));
  beats++;
  for (unsigned i = 0; i < PROCESSES; i++)
    check_report(json_array_get(json_object_get(world.beat, "processes"), i), i);
  size_t lines = json_array_size(json_object_get(world.beat, "logs"));
  CHECK(lines <= world.options.max_lines, "a beat keeps to its limit of lines");
  CHECK(lines <= 1 || world.exchange.request.size <= world.options.max_bytes,
        "a beat keeps to its limit of bytes");
  ledger_see_sent(world.beat);
  if (!world.shutting_down) return;
  world.announced_before_final = ledger_totals().announced;
  ledger_check_ends(world.beat);
}

void sender_abort(Sender *sender, Transfer *transfer) {
  (void)sender;
  transfer->active = false;
  if (transfer == &world.heartbeat.probe) return;
  json_decref(world.beat);
  world.beat = NULL;
}

static void end_transfer(Transfer *transfer, CURLcode code, long status) {
  sender_abort(NULL, transfer);
  transfer->code = code;
  transfer->status = status;
  transfer->done(transfer);
}

static void deliver(const Reply *reply) {
  ledger_see_delivered(world.beat);
  for (int i = 0; i < PROCESSES && !world.shutting_down; i++)
    if (reply->present[i]) expect_order(&world.expected[i], reply->orders[i]);
  end_transfer(&world.heartbeat.beat, CURLE_OK, 200);
}

// Core never goes back to an older start, whose run id would then name two runs.
static Reply stale_reply(void) {
  Reply reply = world.replies[roll(world.reply_count) % KEPT_REPLIES];
  for (int i = 0; i < PROCESSES; i++) {
    int64_t token = reply.orders[i].token;
    if (token > world.expected[i].ack_token && token < world.expected[i].launched.token)
      reply.present[i] = false;
  }
  return reply;
}

typedef enum {
  UNSENT,
  REFUSED,
  TOO_LARGE,
  TIMED_OUT,
  REPLY_LOST,
  REPLY_CUT,
  REPLY_STALE,
  ANSWERED
} Fate;

static void settle_beat(Fate fate) {
  Transfer *beat = &world.heartbeat.beat;
  if (!world.beat) return;
  double seconds =
      world.line_seconds * (double)json_array_size(json_object_get(world.beat, "logs"));
  world.exchange.composed_at = clock_now() - seconds;
  if (world.exchange.request.size > world.proxy_limit) fate = TOO_LARGE;
  CHECK(seconds < TIMEOUT, "no beat is too large for a Core that keeps its speed");
  if (fate == UNSENT) {
    beat->attempt.sent = false;
    end_transfer(beat, CURLE_COULDNT_CONNECT, 0);
    return;
  }
  if (fate == TIMED_OUT) {
    end_transfer(beat, CURLE_OPERATION_TIMEDOUT, 0);
    return;
  }
  if (fate == REFUSED || fate == TOO_LARGE) {
    end_transfer(beat, CURLE_OK, fate == REFUSED ? 503 : 413);
    return;
  }
  Reply reply = core_answer(world.beat);
  world.replies[world.reply_count++ % KEPT_REPLIES] = reply;
  if (fate == REPLY_STALE) reply = stale_reply();
  buffer_reset(&beat->reply, SIZE_MAX);
  core_write(&reply, &beat->reply);
  if (fate == REPLY_CUT) beat->reply.size = roll((unsigned)beat->reply.size);
  if (fate == REPLY_LOST)
    end_transfer(beat, CURLE_RECV_ERROR, 0);
  else if (fate == REPLY_CUT)
    end_transfer(beat, CURLE_OK, 200);
  else
    deliver(&reply);
}

static void pass_time(double seconds) {
  long before = beats;
  heartbeat_advance(&world.heartbeat, clock_now() + seconds);
  CHECK(beats == before || seconds > 0 || world.shutting_down || !world.has_beaten,
        "a beat waits for the interval");
  world.has_beaten |= beats > before;
  if (world.roster.phase == PHASE_FINISHED && world.written_at_finish < 0)
    world.written_at_finish = ledger_totals().written;
}

static void on_start(unsigned index, RunId run_id) {
  Body *body = &world.bodies[index];
  CHECK(!body->in_flight && !body->held, "executions never overlap");
  CHECK(world.expected[index].waiting.token, "only a start that is still wanted is launched");
  expect_launch(&world.expected[index]);
  body->in_flight = true;
  body->run_id = run_id.known ? run_id.value : 0;
  CHECK(body->run_id == world.expected[index].run_id, "a run adopts its start's id");
}

static void on_note(Note *note) {
  if (strstr(note->text, "before shutdown"))
    world.reported_lost = strtoll(note->text + strlen("dropped "), NULL, 10);
  free(note);
}

static bool take_event(void) {
  Event event = {.kind = EVENT_NONE};
  if (atomic_load(&world.roster.has_events)) event = roster_next_event(&world.roster);
  unsigned index = event.slot ? (unsigned)(event.slot - world.roster.slots) : 0;
  if (event.kind == EVENT_START) on_start(index, event.run_id);
  if (event.kind == EVENT_NOTE) on_note(LIST_ITEM(event.item, Note, link));
  if (event.kind == EVENT_FINISHED) world.finished = true;
  if (event.kind == EVENT_LAST_BEAT) {
    CHECK(world.final_beats == 1 && !world.beat && !world.heard_last_beat,
          "Lua hears once that the final beat is over, and only then");
    world.heard_last_beat = true;
  }
  if (event.kind == EVENT_STOP) {
    CHECK(world.expected[index].stop_untold, "Lua hears of a stop once, and only of a real one");
    world.expected[index].stop_untold = false;
  }
  for (int i = 0; i < PROCESSES && event.kind == EVENT_NONE; i++)
    CHECK(!world.expected[i].waiting.token && !world.expected[i].stop_untold,
          "Lua hears of every start and stop");
  return event.kind != EVENT_NONE;
}

static void begin_body(unsigned index) {
  Body *body = &world.bodies[index];
  if (!body->in_flight || body->begun) return;
  CHECK(world.expected[index].launched.token > body->last_begun_token, "no start runs twice");
  body->last_begun_token = world.expected[index].launched.token;
  body->begun = true;
  runs++;
  roster_accept(&world.roster, &world.roster.slots[index]);
  expect_accept(&world.expected[index]);
}

// A body that has not begun ends as a failure to schedule it.
static void end_body(unsigned index) {
  Body *body = &world.bodies[index];
  if (!body->in_flight) return;
  bool failed = !body->begun || roll(3) == 0;
  body->in_flight = body->begun = false;
  roster_finish(&world.roster, &world.roster.slots[index], failed);
  expect_end(&world.expected[index], failed);
}

static void release(unsigned index) {
  bool failed = roll(2), was_held = world.bodies[index].held;
  CHECK(roster_release(&world.roster, &world.roster.slots[index], failed) == was_held,
        "only a held process is released");
  if (was_held) expect_end(&world.expected[index], failed);
  world.bodies[index].held = false;
}

static void write_lines(unsigned index) {
  for (unsigned count = roll(25) ? 1 : roll(150); count && world.bodies[index].in_flight; count--) {
    Text text = ledger_write(world.bodies[index].run_id, roll(200) == 0);
    roster_add_line(&world.roster, &world.roster.slots[index], (Stream)roll(2), text, false);
  }
}

static void check_invariants(void) {
  const LogQueue *logs = &world.roster.logs;
  Totals totals = ledger_totals();
  CHECK(totals.written == totals.delivered + logs->lines + logs->dropped,
        "each line is delivered, queued or counted as dropped");
  CHECK(logs->bytes <= logs->max_bytes, "the queue keeps to its limit");
  for (int i = 0; i < PROCESSES; i++) {
    const Expected *expected = &world.expected[i];
    int reason = expected->stopped_by_shutdown ? STOP_SHUTDOWN : STOP_REQUESTED;
    CHECK(!world.bodies[i].in_flight || atomic_load(&world.roster.slots[i].process.stop) ==
                                            (expected->situation == STOPPING ? reason : STOP_NONE),
          "a body is cancelled exactly when it was told to stop");
  }
}

static void step(unsigned reliability) {
  static const Wish wishes[] = {WISH_START, WISH_START, WISH_START,   WISH_START,
                                WISH_STOP,  WISH_STOP,  WISH_NOTHING, WISH_UNKNOWN};
  unsigned choice = roll(100), index = roll(PROCESSES);
  if (choice < 14) {
    core_command(index, wishes[roll(COUNT_OF(wishes))]);
  } else if (choice < 28) {
    pass_time(roll(5) ? INTERVAL : 0);
  } else if (choice < 42) {
    settle_beat(roll(10) < reliability ? ANSWERED : (Fate)roll(ANSWERED));
  } else if (choice < 62) {
    take_event();
  } else if (choice < 76) {
    begin_body(index);
  } else if (choice < 82) {
    end_body(index);
  } else if (choice < 83) {
    release(index);
  } else {
    write_lines(index);
  }
  check_invariants();
  steps++;
}

static void open_worker(void) {
  memset(&world, 0, sizeof world);
  world.written_at_finish = -1;
  world.options = (ExchangeOptions){TEXT("shop"), TEXT("web-1"), 5, 1 + roll(roll(2) ? 8 : 250),
                                    1024 + roll(8000)};
  bool ready = roster_init(&world.roster, PROCESSES, 4096 + roll(12000));
  for (size_t i = 0; ready && i < PROCESSES; i++)
    ready = roster_name(&world.roster, i, text_of(process_names[i]), i % 2);
  world.roster.capture = true;
  world.roster.request_timeout = TIMEOUT;
  world.line_seconds = roll(2) ? 0 : 0.001 * roll(8);
  world.proxy_limit = roll(3) ? SIZE_MAX : 1000 + roll(4000);
  world.heartbeat = (Heartbeat){.exchange = &world.exchange, .interval = INTERVAL};
  CHECK(ready && exchange_init(&world.exchange, &world.roster, &world.options) &&
            heartbeat_open(&world.heartbeat, "http://localhost", "http://localhost",
                           &(HttpOptions){.connect_timeout = 1, .request_timeout = 1}),
        "the worker can be made");
  unsigned index = roll(PROCESSES);
  world.bodies[index].held =
      roll(2) && roster_hold(&world.roster, &world.roster.slots[index], (RunId){0});
  if (world.bodies[index].held) world.expected[index].situation = STOPPING;
  core_meet_new_worker();
  pass_time(0);
  end_transfer(&world.heartbeat.probe, CURLE_OK, 200);
}

static void flush_logs(void) {
  for (int i = 0; world.beat || !log_queue_is_empty(&world.roster.logs); i++) {
    CHECK(i < 10000, "a healthy Core gets every queued line");
    pass_time(INTERVAL);
    settle_beat(ANSWERED);
  }
  ledger_check_each_run();
}

// Into the part of the budget that is kept for the final beat.
static void run_late(unsigned reliability) {
  world.is_late = true;
  pass_time(LATE);
  CHECK(world.final_beats == 1, "no body or beat in flight costs the worker its final beat");
  for (unsigned left = roll(30); left > 0; left--) step(reliability);
  settle_beat(ANSWERED);
  pass_time(LATE);
  while (take_event()) continue;
  CHECK(world.finished == !any_in_flight(), "bodies have the rest of the budget, and no more");
  CHECK(world.finished || world.heard_last_beat, "Lua hears that the final beat is over");
}

static void shut_down(unsigned reliability) {
  roster_shut_down(&world.roster, clock_now() + BUDGET);
  world.shutting_down = true;
  for (int i = 0; i < PROCESSES; i++) expect_shutdown(&world.expected[i]);
  for (unsigned left = roll(300); left > 0; left--) step(reliability);
  pass_time(0);
  CHECK(world.final_beats == 1 || world.beat || any_in_flight(),
        "the final beat is sent while there is time");
  if (roll(3)) run_late(reliability);

  int final_beats = world.final_beats;
  if (roll(2))
    pass_time(2 * BUDGET);
  else
    heartbeat_give_up(&world.heartbeat);
  pass_time(0);
  while (take_event()) continue;
  CHECK(world.finished && !world.beat && world.final_beats == final_beats,
        "the deadline ends the shutdown");
  Totals totals = ledger_totals();
  int64_t announced = world.final_beats ? world.announced_before_final : totals.announced;
  CHECK(world.written_at_finish == totals.delivered + announced + world.reported_lost,
        "the application hears of every line that Core does not");
}

static void live(void) {
  open_worker();
  unsigned reliability = 2 + roll(9);
  for (unsigned left = roll(LONGEST_LIFE); left > 0; left--) step(reliability);
  if (roll(2)) flush_logs();
  shut_down(reliability);
  dropped += world.roster.logs.dropped;
  heartbeat_close(&world.heartbeat);
  exchange_free(&world.exchange);
  roster_free(&world.roster);
  ledger_clear();
}

int main(int count, char **arguments) {
  CHECK(count == 3, "the arguments are the number of steps and the seed");
  long wanted = strtol(arguments[1], NULL, 10);
  random_state = strtoull(arguments[2], NULL, 10);
  while (steps < wanted) live();
  printf("%ld steps, %ld beats, %ld runs, %ld lines dropped, rarest cell %ld\n", steps, beats, runs,
         dropped, rarest_cell());
  return 0;
}
