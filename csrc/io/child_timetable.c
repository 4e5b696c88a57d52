#include "io/child_timetable.h"

#include <signal.h>

#include "os/clock.h"

// For a killed child to die, and for Lua to end its run.
#define TIME_TO_WIND_UP 0.2

// The most of what is left of a shutdown that each of the last two steps may take.
#define SHARE_OF_SHUTDOWN 0.25

#define PATIENCE_WITH_LEFTOVERS 2.0

Timetable timetable_new(double grace) {
  return (Timetable){.grace = grace,
                     .term_at = NEVER,
                     .kill_at = NEVER,
                     .last_term_at = NEVER,
                     .last_kill_at = NEVER};
}

void timetable_cancel(Timetable *timetable, double now) {
  if (!timetable->cancelled)
    timetable->term_at = timetable->holds_context ? now + timetable->grace : now;
  timetable->cancelled = true;
}

// A body meets its cancellation only as it leaves a shield, and so its grace begins again.
void timetable_shield(Timetable *timetable, bool shielded, double now) {
  if (timetable->cancelled && timetable->shielded && !shielded && timetable->term_at < now)
    timetable->term_at = now + fmax(timetable->grace, TIME_TO_WIND_UP);
  timetable->shielded = shielded;
}

void timetable_terminate(Timetable *timetable, double now) {
  timetable->last_term_at = fmin(timetable->last_term_at, now);
}

void timetable_sweep(Timetable *timetable, double now) {
  timetable_terminate(timetable, now);
  if (timetable->grace == NEVER)
    timetable->last_kill_at = fmin(timetable->last_kill_at, now + TIME_TO_WIND_UP);
}

void timetable_end_by(Timetable *timetable, double deadline, double now) {
  if (deadline == NEVER) return;
  double share = fmax(deadline - now, 0) * SHARE_OF_SHUTDOWN;
  double kill_at = deadline - fmin(TIME_TO_WIND_UP, share);
  timetable->last_kill_at = fmin(timetable->last_kill_at, kill_at);
  timetable_terminate(timetable, kill_at - fmin(timetable->grace, share));
}

double timetable_give_up_at(const Timetable *timetable) {
  if (timetable->sent != SIGKILL) return NEVER;
  return fmin(timetable->kill_at + PATIENCE_WITH_LEFTOVERS,
              timetable->last_kill_at + TIME_TO_WIND_UP / 8);
}

double timetable_next(const Timetable *timetable) {
  if (timetable->sent == SIGKILL) return NEVER;
  if (timetable->sent) return fmin(timetable->kill_at, timetable->last_kill_at);
  return fmin(timetable->shielded ? NEVER : timetable->term_at, timetable->last_term_at);
}

int timetable_take_signal(Timetable *timetable, double now) {
  if (now < timetable_next(timetable)) return 0;
  timetable->kill_at = timetable->sent ? now : now + timetable->grace;
  return timetable->sent = timetable->sent ? SIGKILL : SIGTERM;
}
