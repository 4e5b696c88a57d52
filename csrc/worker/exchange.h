// The content of heartbeats: composes each request and applies its reply. No I/O, so the
// same code serves the native thread and a worker under test.
#pragma once

#include "worker/roster.h"

typedef struct {
  Command command;
  bool present;
} Instruction;

typedef struct {
  Roster *roster;
  Buffer head;

  Buffer request;
  size_t logs_start; // what precedes is reused while no report changes; 0 if it cannot be
  Report *reports;
  Batch batch;
  Load sent;
  double composed_at;
  bool is_final;

  Pace pace;
  size_t *proven; // by process, the most lines that Core has lately taken at once
  unsigned beats;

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

#define WRONG_PATH_ADVICE "a web page, not Core's API; check the path in core_url"

// Core answers a path that it does not know with its console, and status 200.
static inline bool reply_is_page(Text reply) {
  size_t at = 0;
  while (at < reply.size && (unsigned char)reply.data[at] <= ' ') at++;
  return at < reply.size && reply.data[at] == '<';
}

// A 2xx reply arrived. Commands are ignored once the shutdown has begun. True if it was readable.
// The buffer may be swapped for another.
bool exchange_receive(Exchange *exchange, Buffer *reply);
void exchange_fail(Exchange *exchange, BeatResult result, const Failure *failure);
