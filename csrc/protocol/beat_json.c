#include "protocol/beat_json.h"

#include <time.h>

#include "json/write.h"

static void add_separator(Buffer *out) {
  if (out->size > 0 && out->data[out->size - 1] != '[') buffer_add(out, TEXT(","));
}

void beat_add_head(Buffer *out, Text worker_name, Text host, int64_t interval) {
  buffer_add(out, TEXT("{\"workerName\":"));
  json_add_string(out, worker_name);
  buffer_add(out, TEXT(",\"framework\":\"lua\",\"host\":"));
  json_add_string(out, host);
  buffer_add(out, TEXT(",\"heartbeatInterval\":"));
  buffer_add_int(out, interval);
  buffer_add(out, TEXT(",\"processes\":["));
}

void beat_add_process(Buffer *out, Text name, bool endless, Report report) {
  add_separator(out);
  buffer_add(out, TEXT("{\"name\":"));
  buffer_add(out, name);
  buffer_add(out, endless ? TEXT(",\"type\":\"endless\"") : TEXT(",\"type\":\"progressive\""));
  buffer_add(out, TEXT(",\"currentState\":\""));
  buffer_add(out, text_of(state_name(report.state)));
  buffer_add(out, TEXT("\",\"ackToken\":"));
  buffer_add_int(out, report.ack_token);
  if (report.run_id.known) {
    buffer_add(out, TEXT(",\"runId\":"));
    buffer_add_int(out, report.run_id.value);
  }
  buffer_add(out, TEXT("}"));
}

void beat_begin_logs(Buffer *out) {
  buffer_add(out, TEXT("],\"logs\":["));
}

static void add_timestamp(Buffer *out, int64_t time_ms, DateCache *date) {
  if (time_ms < 0) time_ms = 0;
  if (date->second != time_ms / 1000 || !date->text[0]) {
    time_t second = date->second = time_ms / 1000;
    struct tm parts;
    if (gmtime_r(&second, &parts)) strftime(date->text, sizeof date->text, "%FT%T.", &parts);
  }
  int ms = (int)(time_ms % 1000);
  char fraction[] = {(char)('0' + ms / 100), (char)('0' + ms / 10 % 10), (char)('0' + ms % 10),
                     'Z'};
  buffer_add(out, text_of(date->text));
  buffer_add(out, (Text){fraction, sizeof fraction});
}

void beat_add_line(Buffer *out, Text process_name, const BatchEntry *entry, Text message,
                   DateCache *date) {
  const Line *line = &entry->line;
  add_separator(out);
  buffer_add(out, TEXT("{\"processName\":"));
  buffer_add(out, process_name);
  buffer_add(out, TEXT(",\"runId\":"));
  buffer_add_int(out, entry->log->run_id);
  buffer_add(out, TEXT(",\"sequence\":"));
  buffer_add_int(out, line->sequence);
  buffer_add(out, TEXT(",\"timestamp\":\""));
  add_timestamp(out, line->time_ms, date);
  buffer_add(out, line->stream == STREAM_STDOUT
                      ? TEXT("\",\"source\":\"stdout\",\"level\":\"info\",\"message\":\"")
                      : TEXT("\",\"source\":\"stderr\",\"level\":\"error\",\"message\":\""));
  json_add_escaped(out, message);
  buffer_add(out, line->cut ? TEXT("\xE2\x80\xA6\"}") : TEXT("\"}"));
}
