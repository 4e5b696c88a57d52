#include "worker/watchdog.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/signals.h"

// Halfway between two beats, so that the third beat after the command always trips it.
#define STALL_INTERVALS 2.5

// A terminal and a parent process may both pass on one Ctrl-C.
#define SAME_SIGNAL_WINDOW 0.05

// Time for a cooperative body to hand the VM back after the deadline.
#define HANDOVER_GRACE 0.05

enum { MAX_MESSAGE = 768 };

// Skipped if stderr is a full pipe, since the heartbeat must go on.
static bool write_to_stderr(const char *message) {
  char line[MAX_MESSAGE + 1];
  int size = snprintf(line, sizeof line, "%s\n", message);
  return descriptor_wait(STDERR_FILENO, POLLOUT, 0) && write(STDERR_FILENO, line, (size_t)size) > 0;
}

static void warn_of_stall(Watchdog *watchdog, double seconds) {
  static const char prefix[] = "[Synapsys] ";
  Roster *roster = watchdog->roster;
  int holder = atomic_load(&roster->holder);
  char message[MAX_MESSAGE];
  if (holder == NO_HOLDER) {
    snprintf(message, sizeof message,
             "%sa command has waited %.0f s for Lua: the host is blocked, or is not stepping the "
             "worker",
             prefix, seconds);
  } else {
    Text name = slot_name(&roster->slots[holder]);
    snprintf(message, sizeof message,
             "%s'%.*s' has kept Lua busy while a command waited %.0f s: run a body that "
             "blocks or holds a lock with synapsys.isolated, and a program with ctx:exec; "
             "ctx:checkpoint() suits only a loop that holds nothing another job needs",
             prefix, (int)name.size, name.data, seconds);
    roster_add_line(roster, &roster->slots[holder], STREAM_STDERR, text_of(message), false);
  }
  if (!watchdog->logs_to_stderr || !write_to_stderr(message))
    roster_note(roster, "warn", "%s", message + sizeof prefix - 1);
}

static void take_signals(Watchdog *watchdog, double now) {
  unsigned received = signals_received();
  if (received == watchdog->signals_seen) return;
  watchdog->signals_seen = received;
  if (watchdog->first_signal_at == NEVER) {
    watchdog->first_signal_at = now;
    roster_shut_down(watchdog->roster, now + watchdog->shutdown_timeout);
  } else if (now > watchdog->first_signal_at + SAME_SIGNAL_WINDOW) {
    roster_shut_down(watchdog->roster, now);
  }
}

// The user asked the program to end, and run() cannot return while a body holds the VM.
static double enforce_deadline(Watchdog *watchdog, double now, double deadline) {
  if (now < deadline + HANDOVER_GRACE) return deadline + HANDOVER_GRACE;
  int holder = atomic_load(&watchdog->roster->holder);
  if (holder == NO_HOLDER) return now + HANDOVER_GRACE;
  Text name = slot_name(&watchdog->roster->slots[holder]);
  char message[MAX_MESSAGE];
  snprintf(message, sizeof message,
           "[Synapsys] '%.*s' is still keeping Lua busy at the end of the shutdown, so the signal "
           "now ends the program",
           (int)name.size, name.data);
  write_to_stderr(message);
  signals_take_default_course();
  watchdog->watches_signals = false;
  return NEVER;
}

double watchdog_advance(Watchdog *watchdog, double now) {
  if (watchdog->watches_signals) take_signals(watchdog, now);
  Roster *roster = watchdog->roster;
  roster_lock(roster);
  double since = list_is_empty(&roster->attention) ? NEVER : roster->unheard_since;
  double deadline = roster->deadline;
  roster_unlock(roster);

  if (now - since >= STALL_INTERVALS * watchdog->interval && since != watchdog->warned_about) {
    watchdog->warned_about = since;
    warn_of_stall(watchdog, now - since);
  }
  bool signalled = watchdog->watches_signals && watchdog->first_signal_at != NEVER;
  return signalled ? enforce_deadline(watchdog, now, deadline) : NEVER;
}
