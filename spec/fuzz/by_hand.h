// An engine with no thread, whose beats an independent decoder reads.
#pragma once

#include "../native/beat_reader.h"
#include "worker/engine.h"

enum { PROCESSES = 3 };

// Process i is named by the letter 'a' + i.
static inline Engine *open_engine(Text host) {
  Engine *engine = engine_new(PROCESSES, 1 << 20);
  for (size_t i = 0; i < PROCESSES; i++) roster_name(&engine->roster, i, (Text){&"abc"[i], 1}, i);
  engine->roster.capture = true;
  exchange_init(&engine->exchange, &engine->roster,
                &(ExchangeOptions){TEXT("fuzz"), host, 5, 100000, 1 << 24});
  return engine;
}

static inline void start_process(Engine *engine, size_t index) {
  Slot *slot = &engine->roster.slots[index];
  roster_apply(&engine->roster, slot, (Command){DESIRED_RUNNING, 1, {7, true}});
  roster_next_event(&engine->roster);
  roster_accept(&engine->roster, slot);
}

static inline json_t *next_beat(Engine *engine) {
  return read_beat(exchange_compose(&engine->exchange, false));
}
