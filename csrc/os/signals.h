// SIGINT and SIGTERM while worker:run() is in charge. Several workers may listen at once.
#pragma once

#include <stdbool.h>

// Rings the descriptor at each signal. The first listener installs the handlers.
bool signals_listen(int ringer);

// The last listener to leave puts the host's handlers back.
void signals_leave(int ringer);

// In a forked child, where no listener exists any more.
void signals_forget(void);

// How many signals have come since the program began.
unsigned signals_received(void);

// Lets the latest signal do what it would have done with no handler.
void signals_take_default_course(void);
