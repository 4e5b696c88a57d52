// The content of heartbeats: composes each request and applies its reply. No I/O or clock, so the
// same code serves the native thread and a worker under test.
#pragma once

#include "protocol/batch_size.h"
#include "worker/roster.h"

typedef struct {
  Command command;
  bool present;
} Instruction;

typedef struct {
  Roster *roster;
  Buffer head;
  size_t max_bytes;

  Buffer request;
  size_t logs_start; // what precedes is reused while no report changes; 0 if it cannot be
  Report *reports;
  Batch batch;
  size_t lines_sent;
  BatchSize batch_size;

  Slot **by_name;
  Instruction *instructions;
  Buffer spent_reply; // the last reply, if reading it again could change nothing
  bool warned_of_reset;
} Exchange;

typedef struct {
  Text worker_name, host;
  int64_t interval;
  size_t max_lines, max_bytes;
} ExchangeOptions;

// The roster's processes must have their names. False without memory; exchange_free is right
// either way, and on a zeroed exchange.
bool exchange_init(Exchange *exchange, Roster *roster, const ExchangeOptions *options);
void exchange_free(Exchange *exchange);

// The next request, with NULL data if memory ran out. Exactly one of the calls below must follow.
Text exchange_compose(Exchange *exchange, bool final);

// A 2xx reply arrived. Commands are ignored once the shutdown has begun. True if it was readable.
// The buffer may be swapped for another.
bool exchange_receive(Exchange *exchange, Buffer *reply);
void exchange_fail(Exchange *exchange, BeatResult result, const Failure *failure);
