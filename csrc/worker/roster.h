// All that the host's thread and the native thread share about one worker: its processes, their
// logs, the shutdown, and the events that wait for Lua. One lock guards it, and is never held
// across I/O, encoding, parsing or a call into Lua.
#pragma once

#include <pthread.h>

#include "http/outage.h"
#include "os/turnstile.h"
#include "os/wakeup.h"
#include "protocol/log_queue.h"
#include "protocol/process.h"

enum { MAX_NOTES = 32, MAX_NOTE_BYTES = 1024, NO_HOLDER = -1 };

typedef enum { PHASE_SERVING, PHASE_DRAINING, PHASE_FINISHED } Phase;

// Hears of a run's stop, and of each deadline for its body, on whichever thread learns of it. The
// roster's lock is held, so it must not block.
typedef struct StopListener {
  Link link;
  void (*hear)(struct StopListener *listener, StopReason reason, double bodies_deadline);
} StopListener;

typedef struct {
  Buffer names; // the name, then the same as a JSON string; neither changes
  size_t name_size;
  bool endless;

  Process process;
  RunLog *log;      // of the run in flight, if it is captured
  RunLog *last_log; // stays open until a run has another id
  bool stop_unseen; // by Lua
  Link attention;   // in Roster.attention while Lua has something to do for it
  List listeners;
} Slot;

// A line for the application's log.
typedef struct {
  Link link;
  const char *level;
  char text[MAX_NOTE_BYTES];
} Note;

typedef struct {
  // Fixed once the worker starts.
  Slot *slots;
  size_t count;
  bool capture, eager;
  double request_timeout;
  size_t line_limit;          // in characters
  size_t max_line_characters; // for Lines: more, to show whether a secret straddles the limit

  // Read without the lock.
  atomic_bool has_events;
  atomic_bool ringing; // the I/O thread has let go of the lock, and is ringing `to_lua`
  bool ring_outran;    // Lua took the events meanwhile, so the ring may yet need clearing
  atomic_int holder;   // the process whose body is executing, or NO_HOLDER

  Turnstile children; // so that only one of their threads is ever ahead of a beat, or of Lua

  pthread_mutex_t lock;
  LogQueue logs;
  size_t in_flight;
  bool changed; // a report differs from the last beat's
  bool news;    // worth an eager beat

  Phase phase, phase_seen;
  double deadline;
  double bodies_deadline;       // when the final beat stops waiting for them
  int64_t announced_at_the_end; // the dropped lines that the final beat told Core of
  bool last_beat_unseen;        // it is over, though bodies remain

  bool ever_settled;
  Outage outage;
  double round_trip; // the seconds that a beat without lines takes

  List attention, notes, finished_waits;
  size_t note_count;
  double unheard_since; // when a command began to wait for Lua, or NEVER
  Wakeup to_lua;
  int to_thread; // rung when the native thread has to look again, or -1
} Roster;

typedef enum {
  EVENT_NONE,
  EVENT_NOTE,
  EVENT_WAIT_OVER,
  EVENT_STOP,
  EVENT_START, // the process is launched: Lua must accept or finish it
  EVENT_DRAINING,
  EVENT_LAST_BEAT, // the final beat is over, and bodies have the rest of the budget
  EVENT_FINISHED,
} EventKind;

typedef struct {
  EventKind kind;
  Slot *slot;
  RunId run_id;
  Link *item; // the Note or the Wait, which now belongs to the caller
  double deadline;
} Event;

// False without memory. roster_free is right either way.
bool roster_init(Roster *roster, size_t count, size_t max_log_bytes);
bool roster_name(Roster *roster, size_t index, Text name, bool endless);
void roster_limit_lines(Roster *roster, size_t characters);
void roster_free(Roster *roster);

static inline Text slot_name(const Slot *slot) {
  return (Text){slot->names.data, slot->name_size};
}

static inline Text slot_json_name(const Slot *slot) {
  return (Text){slot->names.data + slot->name_size, slot->names.size - slot->name_size};
}

static inline void roster_lock(Roster *roster) {
  pthread_mutex_lock(&roster->lock);
}

static inline void roster_unlock(Roster *roster) {
  pthread_mutex_unlock(&roster->lock);
}

// For the host's thread. While this is false, roster_next_event has nothing to do.
static inline bool roster_needs_lua(const Roster *roster) {
  return atomic_load(&roster->has_events) || roster->ring_outran;
}

// These take the lock.
Event roster_next_event(Roster *roster);
void roster_report_waits(Roster *roster, List *finished); // for the I/O thread alone; empties it
void roster_accept(Roster *roster, Slot *slot);
void roster_finish(Roster *roster, Slot *slot, bool failed);
void roster_add_line(Roster *roster, Slot *slot, Stream stream, Text text, bool cut);
void roster_shut_down(Roster *roster, double deadline); // a later call can only shorten it
void roster_end_beats(Roster *roster);
void roster_end_shutdown(Roster *roster);
__attribute__((format(printf, 3, 4))) void roster_note(Roster *roster, const char *level,
                                                       const char *format, ...);

// The listener hears at once of a stop that has already come.
void roster_listen(Roster *roster, Slot *slot, StopListener *listener);
void roster_unlisten(Roster *roster, StopListener *listener);

// For a process whose last run is still ending in another worker. False if it is not at rest, or
// not held.
bool roster_hold(Roster *roster, Slot *slot, RunId run_id);
bool roster_release(Roster *roster, Slot *slot, bool failed);

// These need it held.
void roster_push_line(Roster *roster, Slot *slot, Stream stream, int64_t time_ms, Text text,
                      bool cut);
Handling roster_apply(Roster *roster, Slot *slot, Command command);
void roster_alert_lua(Roster *roster);
void roster_await_ring(const Roster *roster); // before the ringer of `to_lua` is closed
