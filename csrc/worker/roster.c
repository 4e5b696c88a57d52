#include "worker/roster.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "http/secrets.h"
#include "os/clock.h"
#include "os/pages.h"
#include "json/write.h"

bool roster_init(Roster *roster, size_t count, size_t max_log_bytes) {
  *roster = (Roster){
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .children = TURNSTILE_FREE,
      .holder = NO_HOLDER,
      .changed = true,
      .request_timeout = NEVER,
      .line_limit = SIZE_MAX,
      .deadline = NEVER,
      .bodies_deadline = NEVER,
      .unheard_since = NEVER,
      .to_lua = WAKEUP_CLOSED,
      .to_thread = -1,
  };
  log_queue_init(&roster->logs, max_log_bytes);
  roster->logs.allocate = pages_allocate;
  roster->logs.release_spent = pages_free;
  list_init(&roster->attention);
  list_init(&roster->notes);
  list_init(&roster->finished_waits);
  roster->slots = calloc(count + 1, sizeof(Slot));
  if (!roster->slots) return false;
  roster->count = count;
  for (size_t i = 0; i < count; i++) list_init(&roster->slots[i].listeners);
  return true;
}

bool roster_name(Roster *roster, size_t index, Text name, bool endless) {
  Slot *slot = &roster->slots[index];
  slot->endless = endless;
  slot->name_size = name.size;
  buffer_add(&slot->names, name);
  json_add_string(&slot->names, name);
  return !slot->names.failed;
}

void roster_limit_lines(Roster *roster, size_t characters) {
  roster->line_limit = characters;
  roster->max_line_characters = characters + LONGEST_SECRET;
}

void roster_free(Roster *roster) {
  for (size_t i = 0; i < roster->count; i++) buffer_free(&roster->slots[i].names);
  free(roster->slots);
  for (Link *link; (link = list_shift(&roster->notes));) free(LIST_ITEM(link, Note, link));
  log_queue_free(&roster->logs);
  wakeup_close(&roster->to_lua);
  turnstile_free(&roster->children);
  pthread_mutex_destroy(&roster->lock);
}

void roster_alert_lua(Roster *roster) {
  if (!atomic_exchange(&roster->has_events, true)) wakeup_ring(roster->to_lua.ringer);
}

// A ring often hands the processor to Lua, which would find the lock held and hand it back.
void roster_report_waits(Roster *roster, List *finished) {
  roster_lock(roster);
  for (Link *link; (link = list_shift(finished));) list_append(&roster->finished_waits, link);
  int ringer = atomic_exchange(&roster->has_events, true) ? -1 : roster->to_lua.ringer;
  atomic_store(&roster->ringing, ringer >= 0);
  roster_unlock(roster);
  wakeup_ring(ringer);
  atomic_store(&roster->ringing, false);
}

void roster_await_ring(const Roster *roster) {
  while (atomic_load(&roster->ringing)) sched_yield();
}

static void announce_news(Roster *roster) {
  if (!roster->eager || roster->news) return;
  roster->news = true;
  wakeup_ring(roster->to_thread);
}

static void ask_lua(Roster *roster, Slot *slot) {
  list_append(&roster->attention, &slot->attention);
  if (roster->unheard_since == NEVER) roster->unheard_since = clock_now();
  roster_alert_lua(roster);
}

static void tell(const Roster *roster, Slot *slot, StopListener *listener) {
  StopReason reason = (StopReason)atomic_load(&slot->process.stop);
  if (reason != STOP_NONE) listener->hear(listener, reason, roster->bodies_deadline);
}

static void tell_listeners(const Roster *roster, Slot *slot) {
  for (Link *link = slot->listeners.next; link != &slot->listeners; link = link->next)
    tell(roster, slot, LIST_ITEM(link, StopListener, link));
}

void roster_listen(Roster *roster, Slot *slot, StopListener *listener) {
  roster_lock(roster);
  list_append(&slot->listeners, &listener->link);
  tell(roster, slot, listener);
  roster_unlock(roster);
}

void roster_unlisten(Roster *roster, StopListener *listener) {
  roster_lock(roster);
  list_remove(&listener->link);
  roster_unlock(roster);
}

Handling roster_apply(Roster *roster, Slot *slot, Command command) {
  Handling handling = process_apply(&slot->process, command);
  if (handling == COMMAND_STOP_SIGNALLED) tell_listeners(roster, slot);
  slot->stop_unseen |= handling == COMMAND_STOP_SIGNALLED;
  if (handling == COMMAND_ACKNOWLEDGED || handling == COMMAND_STOP_SIGNALLED)
    roster->changed = roster->news = true;
  if (slot->stop_unseen || slot->process.start_waiting)
    ask_lua(roster, slot);
  else
    list_remove(&slot->attention);
  return handling;
}

// A refused start comes again under the same id, where Core would skip a repeated sequence number.
static void open_log(Roster *roster, Slot *slot, int64_t run_id) {
  RunLog *last = slot->last_log;
  if (!last || last->run_id != run_id) {
    if (last) log_queue_close(&roster->logs, last);
    slot->last_log = log_queue_open(&roster->logs, (size_t)(slot - roster->slots), run_id);
  }
  slot->log = slot->last_log;
}

static Event attend_to(Roster *roster, Slot *slot) {
  if (slot->stop_unseen) {
    slot->stop_unseen = false;
    return (Event){.kind = EVENT_STOP, .slot = slot};
  }
  if (!process_launch(&slot->process)) return (Event){.kind = EVENT_NONE};
  roster->in_flight++;
  roster->changed = true;
  RunId run_id = slot->process.report.run_id;
  // Core stores no line under an id below 1.
  if (roster->capture && run_id.known && run_id.value >= 1) open_log(roster, slot, run_id.value);
  return (Event){.kind = EVENT_START, .slot = slot, .run_id = run_id};
}

static Event next_event(Roster *roster) {
  Link *link = list_shift(&roster->notes);
  if (link) {
    roster->note_count--;
    return (Event){.kind = EVENT_NOTE, .item = link};
  }
  if (roster->phase_seen == PHASE_SERVING && roster->phase != PHASE_SERVING) {
    roster->phase_seen = PHASE_DRAINING;
    return (Event){.kind = EVENT_DRAINING, .deadline = roster->deadline};
  }
  if (roster->last_beat_unseen) {
    roster->last_beat_unseen = false;
    return (Event){.kind = EVENT_LAST_BEAT, .deadline = roster->deadline};
  }
  // Ahead of the stops, so that no number of them can stretch the deadline.
  if (roster->phase_seen != roster->phase) {
    roster->phase_seen = PHASE_FINISHED;
    return (Event){.kind = EVENT_FINISHED, .deadline = roster->deadline};
  }
  while ((link = list_shift(&roster->attention))) {
    Event event = attend_to(roster, LIST_ITEM(link, Slot, attention));
    if (event.kind != EVENT_NONE) return event;
  }
  link = list_shift(&roster->finished_waits);
  return (Event){.kind = link ? EVENT_WAIT_OVER : EVENT_NONE, .item = link};
}

Event roster_next_event(Roster *roster) {
  roster_lock(roster);
  roster->unheard_since = NEVER;
  Event event = next_event(roster);
  if (event.kind == EVENT_NONE && roster_needs_lua(roster)) {
    atomic_store(&roster->has_events, false);
    roster->ring_outran = atomic_load(&roster->ringing);
    wakeup_clear(&roster->to_lua);
  }
  roster_unlock(roster);
  return event;
}

void roster_accept(Roster *roster, Slot *slot) {
  roster_lock(roster);
  process_accept(&slot->process);
  roster->changed = true;
  announce_news(roster);
  roster_unlock(roster);
}

void roster_finish(Roster *roster, Slot *slot, bool failed) {
  roster_lock(roster);
  // An eager beat would only fetch a refused start again at once.
  if (!slot->process.launching) announce_news(roster);
  process_finish(&slot->process, failed);
  slot->log = NULL;
  slot->stop_unseen = false;
  list_remove(&slot->attention);
  roster->changed = true;
  if (--roster->in_flight == 0 && roster->phase == PHASE_DRAINING) wakeup_ring(roster->to_thread);
  roster_unlock(roster);
}

bool roster_hold(Roster *roster, Slot *slot, RunId run_id) {
  roster_lock(roster);
  bool held = process_hold(&slot->process, run_id);
  roster->changed = true;
  roster_unlock(roster);
  return held;
}

bool roster_release(Roster *roster, Slot *slot, bool failed) {
  roster_lock(roster);
  bool held = slot->process.held;
  if (held) {
    process_finish(&slot->process, failed);
    roster->changed = true;
    announce_news(roster);
  }
  roster_unlock(roster);
  return held;
}

// Secrets are masked when a beat is composed, which a part of one would escape.
void roster_push_line(Roster *roster, Slot *slot, Stream stream, int64_t time_ms, Text text,
                      bool cut) {
  if (!slot->log) return;
  size_t kept =
      text.size > roster->line_limit ? utf8_prefix_size(text, roster->line_limit) : text.size;
  if (kept < text.size) {
    text.size = secrets_safe_cut(text, kept);
    cut = true;
  }
  if (roster->phase == PHASE_FINISHED) text.data = NULL; // a straggler's line is only counted
  log_queue_push(&roster->logs, slot->log, stream, time_ms, text, cut);
  announce_news(roster);
}

void roster_add_line(Roster *roster, Slot *slot, Stream stream, Text text, bool cut) {
  int64_t time_ms = clock_wall_ms();
  roster_lock(roster);
  roster_push_line(roster, slot, stream, time_ms, text, cut);
  roster_unlock(roster);
}

// The seconds of a shutdown's budget that are kept for the final beat: a fifth, or up to half for a
// Core that is slow to answer.
static double reserve_of(const Roster *roster, double budget) {
  double wanted = fmax(budget / 5, 4 * roster->round_trip);
  return fmin(fmin(wanted, budget / 2), roster->request_timeout);
}

void roster_shut_down(Roster *roster, double deadline) {
  double budget = fmax(deadline - clock_now(), 0);
  roster_lock(roster);
  if (deadline < roster->deadline) {
    roster->deadline = deadline;
    roster->bodies_deadline = fmin(roster->bodies_deadline, deadline - reserve_of(roster, budget));
  }
  if (roster->phase == PHASE_SERVING) {
    roster->phase = PHASE_DRAINING;
    roster->changed = true;
    for (Slot *slot = roster->slots; slot < roster->slots + roster->count; slot++) {
      slot->stop_unseen |= process_shut_down(&slot->process);
      if (slot->stop_unseen) list_append(&roster->attention, &slot->attention);
    }
    roster_alert_lua(roster);
  }
  for (size_t i = 0; i < roster->count; i++) tell_listeners(roster, &roster->slots[i]);
  wakeup_ring(roster->to_thread);
  roster_unlock(roster);
}

void roster_end_beats(Roster *roster) {
  roster_lock(roster);
  roster->last_beat_unseen = true;
  roster_alert_lua(roster);
  roster_unlock(roster);
}

// With the lock held.
static void add_note(Roster *roster, Note *note) {
  list_append(&roster->notes, &note->link);
  // While Lua is not listening, the newest notes say the most.
  if (roster->note_count == MAX_NOTES)
    free(LIST_ITEM(list_shift(&roster->notes), Note, link));
  else
    roster->note_count++;
  roster_alert_lua(roster);
}

void roster_end_shutdown(Roster *roster) {
  Note *note = calloc(1, sizeof *note);
  roster_lock(roster);
  long long lost = log_queue_abandon(&roster->logs) + roster->announced_at_the_end;
  if (note && lost > 0) {
    note->level = "warn";
    snprintf(note->text, sizeof note->text,
             "dropped %lld log line%s that could not be sent before shutdown", lost,
             lost == 1 ? "" : "s");
    add_note(roster, note);
    note = NULL;
  }
  roster->phase = PHASE_FINISHED;
  roster_alert_lua(roster);
  roster_unlock(roster);
  free(note);
}

void roster_note(Roster *roster, const char *level, const char *format, ...) {
  Note *note = calloc(1, sizeof *note);
  if (!note) return;
  note->level = level;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(note->text, sizeof note->text, format, arguments);
  va_end(arguments);
  roster_lock(roster);
  add_note(roster, note);
  roster_unlock(roster);
}
