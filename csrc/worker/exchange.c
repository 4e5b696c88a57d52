#include "worker/exchange.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/clock.h"
#include "protocol/beat_json.h"
#include "protocol/reply.h"

enum { SPARE_BYTES = 32768 };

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
      .max_bytes = options->max_bytes,
      .batch_size = {options->max_lines, options->max_lines, false},
      .reports = calloc(roster->count + 1, sizeof(Report)),
      .by_name = calloc(roster->count + 1, sizeof(Slot *)),
      .instructions = calloc(roster->count + 1, sizeof(Instruction)),
  };
  beat_add_head(&exchange->head, options->worker_name, options->host, options->interval);
  if (!exchange->reports || !exchange->by_name || !exchange->instructions || exchange->head.failed)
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

// Logs keep a tenth of the limit even when the processes alone fill the request.
static void encode_logs(Exchange *exchange) {
  Buffer *out = &exchange->request;
  size_t limit = exchange->logs_start + exchange->max_bytes / 10;
  if (limit < exchange->max_bytes) limit = exchange->max_bytes;
  DateCache date = {0};
  const BatchEntry *entry = batch_first(&exchange->batch);
  size_t lines = 0;
  for (; lines < exchange->batch.count; lines++, entry = batch_next(entry)) {
    size_t before = out->size;
    beat_add_line(out, slot_json_name(&exchange->roster->slots[entry->log->process]), entry, &date);
    if (lines > 0 && out->size + BEAT_END.size > limit) {
      out->size = before;
      break;
    }
  }
  exchange->lines_sent = lines;
}

Text exchange_compose(Exchange *exchange, bool final) {
  Roster *roster = exchange->roster;
  const BatchSize *size = &exchange->batch_size;
  BatchLimits limits = {final ? batch_size_final(size) : size->lines, exchange->max_bytes};

  roster_lock(roster);
  if (roster->changed) {
    for (size_t i = 0; i < roster->count; i++)
      exchange->reports[i] = roster->slots[i].process.report;
    exchange->logs_start = 0;
  }
  roster->changed = roster->news = false;
  if (!log_queue_is_empty(&roster->logs))
    log_queue_take(&roster->logs, &exchange->batch, limits, clock_wall_ms());
  roster_unlock(roster);

  Buffer *out = &exchange->request;
  if (exchange->batch.count == 0 && exchange->lines_sent > 0 && out->capacity > SPARE_BYTES) {
    buffer_free(out); // a burst is over
    exchange->logs_start = 0;
  }
  if (exchange->logs_start == 0 || out->failed) encode_processes(exchange);
  out->size = exchange->logs_start;
  encode_logs(exchange);
  buffer_add(out, BEAT_END);
  return out->failed ? (Text){NULL, 0} : buffer_text(out);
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
    snprintf(failure.message, sizeof failure.message, "unreadable reply: %s", problem);
    exchange_fail(exchange, BEAT_FAILED, &failure);
    return false;
  }

  const Slot *ahead_of_core = NULL;
  roster_lock(roster);
  bool spent =
      is_new && roster->phase == PHASE_SERVING && apply_instructions(exchange, &ahead_of_core);
  log_queue_settle(&roster->logs, &exchange->batch, exchange->lines_sent);
  roster->news |= !log_queue_is_empty(&roster->logs);
  bool restored = roster->ever_settled && !roster->connected;
  roster->connected = roster->ever_settled = true;
  roster_unlock(roster);

  if (spent) {
    Buffer spare = exchange->spent_reply;
    exchange->spent_reply = *reply;
    *reply = spare;
  }
  batch_size_update(&exchange->batch_size, BEAT_DELIVERED, exchange->lines_sent);
  if (restored) roster_note(roster, "info", "connection to Core restored");
  if (ahead_of_core) warn_of_reset(exchange, ahead_of_core);
  return true;
}

void exchange_fail(Exchange *exchange, BeatResult result, const Failure *failure) {
  Roster *roster = exchange->roster;
  roster_lock(roster);
  bool rejected = result == BEAT_TOO_LARGE && exchange->lines_sent == 1 &&
                  log_queue_reject_first(&roster->logs, &exchange->batch);
  log_queue_settle(&roster->logs, &exchange->batch, 0);
  const Failure *last = &roster->last_failure;
  bool known = roster->ever_settled && !roster->connected && last->detail == failure->detail &&
               strcmp(last->cause, failure->cause) == 0;
  bool serving = roster->phase == PHASE_SERVING;
  roster->last_failure = *failure;
  roster->connected = false;
  roster->ever_settled = true;
  roster_unlock(roster);

  batch_size_update(&exchange->batch_size, result, exchange->lines_sent);
  if (rejected) exchange->batch_size.lines = 1;
  if (known) return;
  roster_note(roster, "warn",
              serving ? "heartbeat failed (%s); jobs go on, and each beat tries again"
                      : "heartbeat failed during shutdown (%s)",
              failure->message);
}
