// When a child is sent SIGTERM, and when SIGKILL. No I/O, clock or lock.
#pragma once

#include <stdbool.h>

typedef struct {
  double grace;
  bool holds_context; // it is cancelled as a body first, and signalled only after the grace
  bool shielded;      // it is in a shield or its cleanup, which only a shutdown cuts short
  bool cancelled;
  int sent; // the last signal, or 0
  double term_at, kill_at, last_term_at, last_kill_at;
} Timetable;

Timetable timetable_new(double grace);

// Its run, or the scope that waits for it, has been cancelled.
void timetable_cancel(Timetable *timetable, double now);

void timetable_shield(Timetable *timetable, bool shielded, double now);

// SIGTERM is due at once, whatever the child is doing.
void timetable_terminate(Timetable *timetable, double now);

// The same once the program has ended. What it left behind cannot have an endless grace.
void timetable_sweep(Timetable *timetable, double now);

// The child has to be gone, and its run ended, by the deadline.
void timetable_end_by(Timetable *timetable, double deadline, double now);

// The signal to send now, or 0. Each is given once.
int timetable_take_signal(Timetable *timetable, double now);

// When to stop waiting for leftovers that SIGKILL has not removed; NEVER until it has been sent.
// They are stuck in the kernel, or are dead and only wait for some other parent to reap them.
double timetable_give_up_at(const Timetable *timetable);

// When the next signal is due, or NEVER.
double timetable_next(const Timetable *timetable);
