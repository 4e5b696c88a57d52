// The heartbeat request's fixed shape. In order: head, processes, logs, end.
#pragma once

#include "protocol/log_queue.h"
#include "protocol/process.h"

void beat_add_head(Buffer *out, Text worker_name, Text host, int64_t interval);

// `name` is already a JSON string, quotes included.
void beat_add_process(Buffer *out, Text name, bool endless, Report report);
void beat_begin_logs(Buffer *out);

// About what a beat adds to the text of each line, with a short name.
enum { BEAT_LINE_OVERHEAD = 160 };

// Lines come in bursts, so the date is worked out once for each second.
typedef struct {
  int64_t second;
  char text[48];
} DateCache;

void beat_add_line(Buffer *out, Text process_name, const BatchEntry *entry, Text message,
                   DateCache *date);

#define BEAT_END TEXT("]}")
