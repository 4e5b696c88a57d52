#include "worker/exchange.h"

#include <stdio.h>
#include <stdlib.h>

#include "http/secrets.h"
#include "os/clock.h"
#include "os/pages.h"
#include "protocol/beat_json.h"
#include "protocol/log_ends.h"
#include "protocol/reply.h"

#define LONGEST_TIMEOUT 86400.0

enum {
  SPARE_BYTES = 32768,
  BEATS_TO_HALVE_PROOF = 256, // since Core slows down as its history grows
};

static int compare_names(Text a, Text b) {
  if (a.size != b.size) return a.size < b.size ? -1 : 1;
  return memcmp(a.data, b.data, a.size);
}

static int compare_slots(const void *a, const void *b) {
  return compare_names(slot_name(*(Slot *const *)a), slot_name(*(Slot *const *)b));
}

static int compare_name_to_slot(const void *name, const void *slot) {
  return compare_names(*(const Text *)name, slot_name(*(Slot *const *)slot));
}

bool exchange_init(Exchange *exchange, Roster *roster, const ExchangeOptions *options) {
  *exchange = (Exchange){
      .roster = roster,
      .pace = pace_new(options->max_lines, options->max_bytes,
                       fmin(roster->request_timeout, LONGEST_TIMEOUT)),
      .proven = calloc(roster->count + 1, sizeof(size_t)),
      .reports = calloc(roster->count + 1, sizeof(Report)),
      .by_name = calloc(roster->count + 1, sizeof(Slot *)),
      .instructions = calloc(roster->count + 1, sizeof(Instruction)),
  };
  beat_add_head(&exchange->head, options->worker_name, options->host, options->interval);
  if (!exchange->proven || !exchange->reports || !exchange->by_name || !exchange->instructions ||
      exchange->head.failed)
    return false;
  for (size_t i = 0; i < roster->count; i++) exchange->by_name[i] = &roster->slots[i];
  qsort(exchange->by_name, roster->count, sizeof(Slot *), compare_slots);
  return true;
}

void exchange_free(Exchange *exchange) {
  buffer_free(&exchange->head);
  buffer_free(&exchange->request);
  buffer_free(&exchange->batch.entries);
  buffer_free(&exchange->spent_reply);
  free(exchange->proven);
  free(exchange->reports);
  free(exchange->by_name);
  free(exchange->instructions);
}

static void encode_processes(Exchange *exchange) {
  const Roster *roster = exchange->roster;
  Buffer *out = &exchange->request;
  buffer_reset(out, SIZE_MAX);
  buffer_add(out, buffer_text(&exchange->head));
  for (size_t i = 0; i < roster->count; i++)
    beat_add_process(out, slot_json_name(&roster->slots[i]), roster->slots[i].endless,
                     exchange->reports[i]);
  beat_begin_logs(out);
  exchange->logs_start = out->size;
}

// Adds as much of the batch as fits. Its first line always does, or it would block the queue.
static void encode_logs(Exchange *exchange, size_t max_bytes) {
  Buffer *out = &exchange->request, scratch = {0};
  DateCache date = {0};
  const BatchEntry *entry = batch_first(&exchange->batch);
  size_t lines = 0;
  for (; lines < exchange->batch.count; lines++, entry = batch_next(entry)) {
    size_t before = out->size;
    Text name = slot_json_name(&exchange->roster->slots[entry->log->process]);
    Text message = secrets_mask(line_text(&entry->line), TEXT(""), &scratch);
    out->failed |= !message.data;
    beat_add_line(out, name, entry, message, &date);
    if (lines > 0 && out->size - exchange->logs_start > max_bytes) {
      out->size = before;
      break;
    }
  }
  buffer_free(&scratch);
  exchange->sent = (Load){lines, out->size - exchange->logs_start};
}

// Grows in one step, since each outgrown copy would stay in the program's memory, and shrinks once
// a burst is over. Room that is never touched costs nothing.
static void fit_room(Buffer *buffer, size_t extra) {
  size_t room = buffer->capacity - buffer->size;
  bool is_too_small = room <= extra && extra > SPARE_BYTES;
  bool is_too_large = room > SPARE_BYTES + buffer->size + 8 * extra;
  Buffer fitted = {.failed = buffer->failed};
  if (!(is_too_small || is_too_large) || !buffer_reserve(&fitted, buffer->size + extra)) return;
  buffer_add(&fitted, buffer_text(buffer));
  pages_free(buffer->data, buffer->capacity);
  *buffer = fitted;
}

// Copies the reports and a batch at one moment.
static void take_snapshot(Exchange *exchange, Load load) {
  Roster *roster = exchange->roster;
  BatchLimits limits = {load, BEAT_LINE_OVERHEAD, exchange->proven};
  roster_lock(roster);
  if (roster->changed) {
    for (size_t i = 0; i < roster->count; i++)
      exchange->reports[i] = roster->slots[i].process.report;
    exchange->logs_start = 0;
  }
  roster->changed = roster->news = false;
  if (exchange->is_final) log_queue_keep_ends(&roster->logs, limits);
  size_t queued = 2 * roster->logs.bytes; // a line takes more room in a batch
  fit_room(&exchange->batch.entries, queued < load.bytes ? queued : load.bytes);
  if (!log_queue_is_empty(&roster->logs))
    log_queue_take(&roster->logs, &exchange->batch, limits, clock_wall_ms());
  roster_unlock(roster);
}

static Load allowed_load(Exchange *exchange) {
  size_t other_bytes = exchange->logs_start + BEAT_END.size;
  if (!exchange->is_final) return pace_next(&exchange->pace, other_bytes);
  roster_lock(exchange->roster);
  double deadline = exchange->roster->deadline;
  roster_unlock(exchange->roster);
  return pace_final(&exchange->pace, other_bytes, deadline - clock_now());
}

static void encode(Exchange *exchange) {
  Buffer *out = &exchange->request;
  if (exchange->logs_start == 0 || out->failed) encode_processes(exchange);
  out->size = exchange->logs_start;
  fit_room(out, 2 * (exchange->batch.entries.size + exchange->batch.count * BEAT_LINE_OVERHEAD));
  encode_logs(exchange, allowed_load(exchange).bytes);
  buffer_add(out, BEAT_END);
}

Text exchange_compose(Exchange *exchange, bool final) {
  exchange->is_final = final;
  // Long names and escapes make lines larger than was reckoned. An ordinary beat leaves its last
  // ones to the next, but the final beat must lose its first ones instead.
  for (Load load = allowed_load(exchange);; load.bytes = load.bytes / 4 * 3) {
    take_snapshot(exchange, load);
    encode(exchange);
    if (!final || exchange->sent.lines == exchange->batch.count) break;
    roster_lock(exchange->roster);
    log_queue_settle(&exchange->roster->logs, &exchange->batch, 0);
    roster_unlock(exchange->roster);
  }
  exchange->composed_at = clock_now();
  return exchange->request.failed ? (Text){NULL, 0} : buffer_text(&exchange->request);
}

static void learn_from_delivery(Exchange *exchange) {
  pace_learn(&exchange->pace, BEAT_DELIVERED, exchange->sent, clock_now() - exchange->composed_at);
  if (++exchange->beats % BEATS_TO_HALVE_PROOF == 0)
    for (size_t i = 0; i < exchange->roster->count; i++) exchange->proven[i] /= 2;
  const BatchEntry *entry = batch_first(&exchange->batch);
  for (size_t i = 0; i < exchange->sent.lines; i++, entry = batch_next(entry)) {
    size_t *proven = &exchange->proven[entry->log->process];
    if (*proven < entry->log->taken) *proven = entry->log->taken;
  }
}

static void note_instruction(void *context, Text name, Command command) {
  Exchange *exchange = context;
  Slot **found = bsearch(&name, exchange->by_name, exchange->roster->count, sizeof(Slot *),
                         compare_name_to_slot);
  if (!found) return;
  Instruction *instruction = &exchange->instructions[*found - exchange->roster->slots];
  if (!instruction->present || command.token > instruction->command.token)
    *instruction = (Instruction){command, true};
}

// With the lock held. True if each process had a command, and none is left unacknowledged.
static bool apply_instructions(Exchange *exchange, const Slot **ahead_of_core) {
  Roster *roster = exchange->roster;
  bool all_handled = true;
  for (size_t i = 0; i < roster->count; i++) {
    all_handled &= exchange->instructions[i].present;
    if (!exchange->instructions[i].present) continue;
    Slot *slot = &roster->slots[i];
    Command command = exchange->instructions[i].command;
    if (command.token < slot->process.report.ack_token) *ahead_of_core = slot;
    Handling handling = roster_apply(roster, slot, command);
    if (handling == COMMAND_DEFERRED || handling == COMMAND_START_WAITING) all_handled = false;
  }
  return all_handled;
}

static void warn_of_reset(Exchange *exchange, const Slot *slot) {
  if (exchange->warned_of_reset) return;
  exchange->warned_of_reset = true;
  Text name = slot_name(slot);
  roster_note(exchange->roster, "warn",
              "Core's token for '%.*s' is below the one already acknowledged. If Core's database "
              "was replaced, restart this worker, or it will miss commands",
              (int)name.size, name.data);
}

static const char *read_reply(Exchange *exchange, Text reply) {
  memset(exchange->instructions, 0, exchange->roster->count * sizeof(Instruction));
  return reply_read(reply, note_instruction, exchange);
}

bool exchange_receive(Exchange *exchange, Buffer *reply) {
  Roster *roster = exchange->roster;
  Text text = buffer_text(reply);
  bool is_new = text.size == 0 || !text_equals(text, buffer_text(&exchange->spent_reply));
  const char *problem = is_new ? read_reply(exchange, text) : NULL;
  if (problem) {
    Failure failure = {.cause = "reply"};
    snprintf(failure.message, sizeof failure.message, "unreadable reply: %s",
             reply_is_page(text) ? WRONG_PATH_ADVICE : problem);
    exchange_fail(exchange, BEAT_FAILED, &failure);
    return false;
  }

  learn_from_delivery(exchange);
  const Slot *ahead_of_core = NULL;
  roster_lock(roster);
  bool spent =
      is_new && roster->phase == PHASE_SERVING && apply_instructions(exchange, &ahead_of_core);
  int64_t announced = roster->logs.announced;
  log_queue_settle(&roster->logs, &exchange->batch, exchange->sent.lines);
  if (exchange->is_final) roster->announced_at_the_end = roster->logs.announced - announced;
  roster->news |= !log_queue_is_empty(&roster->logs);
  roster->round_trip = exchange->pace.round_trip;
  bool restored = outage_end(&roster->outage);
  roster->ever_settled = true;
  roster_unlock(roster);

  if (spent) {
    Buffer spare = exchange->spent_reply;
    exchange->spent_reply = *reply;
    *reply = spare;
  }
  if (restored) roster_note(roster, "info", "connection to Core restored");
  if (ahead_of_core) warn_of_reset(exchange, ahead_of_core);
  return true;
}

void exchange_fail(Exchange *exchange, BeatResult result, const Failure *failure) {
  Roster *roster = exchange->roster;
  roster_lock(roster);
  if (result == BEAT_TOO_LARGE && exchange->sent.lines == 1)
    log_queue_reject_first(&roster->logs, &exchange->batch);
  log_queue_settle(&roster->logs, &exchange->batch, 0);
  bool is_news = outage_add(&roster->outage, failure), serving = roster->phase == PHASE_SERVING;
  roster->ever_settled = true;
  roster_unlock(roster);

  pace_learn(&exchange->pace, result, exchange->sent, clock_now() - exchange->composed_at);
  if (!is_news) return;
  roster_note(roster, "warn",
              serving ? "heartbeat failed (%s); jobs go on, and each beat tries again"
                      : "heartbeat failed during shutdown (%s)",
              failure->message);
}
