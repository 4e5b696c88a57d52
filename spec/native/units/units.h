#pragma once

#include "../check.h"

typedef struct {
  const char *behaviour;
  void (*check)(void);
} Unit;

// Each list ends with an empty entry.
extern const Unit log_queue_units[], lines_units[], pace_units[], message_queue_units[];
