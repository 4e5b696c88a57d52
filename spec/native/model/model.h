// The real roster, exchange and heartbeat run against a pretended Core, network and Lua.
// Each step is checked against a model that shares no code with them.
#pragma once

#include "../beat_reader.h"

enum { PROCESSES = 4 };

#define FIRST_RUN_ID INT64_C(1798909427896010573) // too wide for a double

// From 0 to limit - 1, repeatably.
unsigned roll(unsigned limit);

// lifecycle.c: what the contract asks of one process.

typedef enum { IDLE, FAILED, LAUNCHING, RUNNING, STOPPING, SITUATIONS } Situation;
typedef enum { WISH_NOTHING, WISH_START, WISH_STOP, WISH_UNKNOWN, WISHES } Wish;

typedef struct {
  Wish wish;
  int64_t token, run_id; // 0 is no run id
} Order;

typedef struct {
  Situation situation;
  int64_t ack_token, run_id;
  Order waiting, launched; // a token of 0 means none
  bool stopped_by_shutdown, stop_untold;
} Expected;

void expect_order(Expected *process, Order order);
void expect_launch(Expected *process);
void expect_accept(Expected *process);
void expect_end(Expected *process, bool failed);
void expect_shutdown(Expected *process);
const char *expected_state(const Expected *process);

// How often the rarest cell of the command table has been reached.
long rarest_cell(void);

// core.c: an operator's commands and Core's replies.

typedef struct {
  Order orders[PROCESSES];
  bool present[PROCESSES];
} Reply;

extern const char *const process_names[PROCESSES];

void core_command(unsigned process, Wish wish);
void core_meet_new_worker(void);
Reply core_answer(const json_t *beat);
void core_write(const Reply *reply, Buffer *out);

// ledger.c: what became of each line. A run is known by its id.

typedef struct {
  int64_t written, delivered, announced;
} Totals;

void ledger_clear(void);
Text ledger_write(int64_t run_id, bool without_memory);
void ledger_see_sent(const json_t *beat);
void ledger_see_delivered(const json_t *beat);
void ledger_check_ends(const json_t *final_beat);
void ledger_check_each_run(void);
Totals ledger_totals(void);
