// Finds a program as a shell would that had this folder and these variables.
#pragma once

#include "base/buffer.h"

enum { SPAWN_PATH_BYTES = 4096 };

typedef struct {
  const char *program;
  const char *folder; // or NULL for the host's
  char **variables;
} Search;

// The path may be relative to the folder. On failure, adds the cause to `problem`.
bool spawn_find(const Search *search, char path[SPAWN_PATH_BYTES], Buffer *problem);
