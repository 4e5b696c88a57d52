#include "model.h"

enum { MAX_RUNS = 4096, LONGEST_LINE = 300 };

// A line is known by its number within its run, and a drop notice by minus its count.
typedef struct {
  Totals totals;
  int64_t last_queued, last_delivered;
  int64_t *sent; // by sequence number; 0 if nothing was sent under it
  size_t capacity;
} Account;

static Account accounts[MAX_RUNS];
static Totals totals;

static Account *account_of(int64_t run_id) {
  CHECK(run_id > FIRST_RUN_ID && run_id - FIRST_RUN_ID < MAX_RUNS, "a run id keeps its digits");
  return &accounts[run_id - FIRST_RUN_ID];
}

void ledger_clear(void) {
  for (int i = 0; i < MAX_RUNS; i++) free(accounts[i].sent);
  memset(accounts, 0, sizeof accounts);
  totals = (Totals){0};
}

static Text text_for(int64_t run_id, int64_t number) {
  static char text[LONGEST_LINE + 64];
  size_t size = (size_t)snprintf(text, sizeof text, "%lld of \"%lld\"", (long long)number,
                                 (long long)(run_id - FIRST_RUN_ID));
  size_t padding = number % 7 == 0 ? (size_t)(number * 37 % LONGEST_LINE) : 0;
  memset(text + size, number % 2 ? '\1' : 'x', padding); // the first grows sixfold in JSON
  return (Text){text, size + padding};
}

Text ledger_write(int64_t run_id, bool without_memory) {
  if (run_id == 0) return TEXT("not captured");
  Account *account = account_of(run_id);
  totals.written++;
  account->totals.written++;
  if (without_memory) return (Text){NULL, 0};
  return text_for(run_id, account->last_queued = account->totals.written);
}

static int64_t identify(const json_t *line) {
  Text message = text_at(line, "message"), notice = TEXT("[Synapsys] dropped ");
  if (strncmp(message.data, notice.data, notice.size) == 0) {
    int64_t count = strtoll(message.data + notice.size, NULL, 10);
    CHECK(count > 0, "a notice counts at least one line");
    return -count;
  }
  int64_t number = strtoll(message.data, NULL, 10);
  CHECK(text_equals(message, text_for(integer_at(line, "runId"), number)),
        "a line arrives unchanged, under its own run's id");
  return number;
}

static int64_t *sent_under(Account *account, size_t sequence) {
  if (sequence >= account->capacity) {
    size_t capacity = 2 * sequence;
    int64_t *grown = realloc(account->sent, capacity * sizeof *grown);
    CHECK(grown, "there is memory for the ledger");
    memset(grown + account->capacity, 0, (capacity - account->capacity) * sizeof *grown);
    account->sent = grown;
    account->capacity = capacity;
  }
  return &account->sent[sequence];
}

void ledger_see_sent(const json_t *beat) {
  size_t index;
  const json_t *line;
  json_array_foreach(json_object_get(beat, "logs"), index, line) {
    int64_t sequence = integer_at(line, "sequence"), identity = identify(line);
    CHECK(sequence >= 1, "sequence numbers begin at 1");
    int64_t *sent = sent_under(account_of(integer_at(line, "runId")), (size_t)sequence);
    CHECK(*sent == 0 || *sent == identity, "a sequence number is never reused");
    *sent = identity;
  }
}

void ledger_see_delivered(const json_t *beat) {
  size_t index;
  const json_t *line;
  json_array_foreach(json_object_get(beat, "logs"), index, line) {
    Account *account = account_of(integer_at(line, "runId"));
    int64_t identity = identify(line);
    if (identity < 0) {
      account->totals.announced -= identity;
      totals.announced -= identity;
      continue;
    }
    CHECK(identity > account->last_delivered, "lines are delivered once, in order");
    CHECK(integer_at(line, "sequence") >= identity, "sequence numbers rise with the lines");
    account->last_delivered = identity;
    account->totals.delivered++;
    totals.delivered++;
  }
}

void ledger_check_ends(const json_t *final_beat) {
  const json_t *logs = json_object_get(final_beat, "logs"), *line, *other;
  size_t index, other_index;
  json_array_foreach(logs, index, line) {
    int64_t run_id = integer_at(line, "runId"), covered = 0, last = 0;
    json_array_foreach(logs, other_index, other) {
      if (integer_at(other, "runId") != run_id) continue;
      int64_t identity = identify(other);
      covered += identity < 0 ? -identity : 1;
      if (identity > last) last = identity;
    }
    const Account *account = account_of(run_id);
    CHECK(last == 0 || last == account->last_queued, "the final beat carries a run's end");
    CHECK(account->totals.written ==
              account->totals.delivered + account->totals.announced + covered,
          "the final beat counts a run's gap");
  }
}

void ledger_check_each_run(void) {
  for (const Account *account = accounts; account < accounts + MAX_RUNS; account++)
    CHECK(account->totals.written == account->totals.delivered + account->totals.announced,
          "a run's log holds each line, or a notice that counts it");
}

Totals ledger_totals(void) {
  return totals;
}
