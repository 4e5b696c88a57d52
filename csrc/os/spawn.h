// Starts a program and learns how it ended, without copying the host's memory or touching its
// signal handlers.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

enum { SPAWN_DESCRIPTORS = 5, SPAWN_NOTHING = -1, SPAWN_INHERIT = -2 };

typedef struct {
  char **words, **variables; // each list ends in NULL
  const char *folder;        // or NULL for the host's
  // What the program gets under each number. For a standard stream, nothing is the null device.
  int descriptors[SPAWN_DESCRIPTORS];
} Launch;

typedef enum { ENDING_NONE, ENDING_EXIT, ENDING_SIGNAL, ENDING_UNKNOWN } EndingKind;

typedef struct {
  EndingKind kind;
  int code; // the exit status, or the signal's number
} Ending;

typedef struct {
  pid_t leader; // of a new session and process group: the program, or its keeper
  int news;     // readable when spawn_check has work; -1 if it has to be called now and then
  bool kept;
  bool starting; // the keeper is yet to start it, and may swallow a signal meanwhile
  Buffer report; // the keeper's
  Ending ending;
} Spawned;

// The program gets default signal handling and no other descriptor. On failure, adds the cause to
// `problem`.
bool spawn(Spawned *spawned, const Launch *launch, Buffer *problem);

// Whether the program has ended, and so `ending` is set. Never waits for it.
bool spawn_check(Spawned *spawned);

void spawn_free(Spawned *spawned);

// Such as "SIGSEGV", or NULL for an unusual one.
const char *signal_name(int number);
