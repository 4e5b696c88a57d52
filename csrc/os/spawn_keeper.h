// A host that reaps every child, as nginx does, would take a program's exit status. There a shell,
// the keeper, is the program's parent. It reports the status on its own stderr, and gets the
// program's as descriptor 5.
#pragma once

#include "base/buffer.h"

// `words` and `variables` become the keeper's lists, each ending in NULL.
typedef struct {
  Buffer words, variables, prefix;
} KeeperCall;

// False without memory. Call keeper_call_free either way.
bool keeper_call_init(KeeperCall *call, char **words, char **variables);
void keeper_call_free(KeeperCall *call);

// Reads all that the keeper wrote. Gives the exit status, minus the signal that ended the program,
// or false if there is no report.
bool keeper_read(Text report, int *outcome);
