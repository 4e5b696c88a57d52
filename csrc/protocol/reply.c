// json-c's tree takes ten times the text's size, so the outer object and its arrays are walked
// here and json-c reads one entry at a time.
#include "protocol/reply.h"

#include "json/read.h"

enum { MAX_ENTRY_BYTES = 256 << 10 };

typedef struct {
  Text rest;
  json_tokener *reader;
  CommandSink *sink;
  void *context;
  bool saw_processes;
} Walk;

// Empty unless the value is a string.
static Text string_of(json_object *value) {
  if (!json_object_is_type(value, json_type_string)) return TEXT("");
  return (Text){json_object_get_string(value), (size_t)json_object_get_string_len(value)};
}

static Desired desired_of(Text name) {
  if (text_equals(name, TEXT("idle"))) return DESIRED_IDLE;
  if (text_equals(name, TEXT("running"))) return DESIRED_RUNNING;
  return text_equals(name, TEXT("stopping")) ? DESIRED_STOPPING : DESIRED_UNKNOWN;
}

static void offer_entry(Walk *walk, json_object *entry) {
  if (!json_object_is_type(entry, json_type_object)) return;
  json_object *token = json_object_object_get(entry, "desiredToken");
  json_object *run_id = json_object_object_get(entry, "runId");
  if (!json_object_is_type(token, json_type_int)) return;
  Command command = {
      .desired = desired_of(string_of(json_object_object_get(entry, "desiredState"))),
      .token = json_object_get_int64(token),
  };
  if (json_object_is_type(run_id, json_type_int))
    command.run_id = (RunId){json_object_get_int64(run_id), true};
  walk->sink(walk->context, string_of(json_object_object_get(entry, "name")), command);
}

static const char *read_value(Walk *walk, bool is_entry) {
  json_object *value;
  const char *problem = json_read_value(walk->reader, &walk->rest, MAX_ENTRY_BYTES, &value);
  if (!problem && is_entry) offer_entry(walk, value);
  json_object_put(value);
  return problem;
}

static const char *read_member(Walk *walk) {
  json_object *key;
  const char *problem = json_read_value(walk->reader, &walk->rest, MAX_ENTRY_BYTES, &key);
  if (!problem && !json_object_is_type(key, json_type_string)) problem = "an unexpected character";
  bool is_processes = text_equals(string_of(key), TEXT("processes"));
  json_object_put(key);
  if (!problem) problem = json_expect_mark(&walk->rest, ':');
  if (problem) return problem;
  if (!json_skip_mark(&walk->rest, '[')) return read_value(walk, false);

  walk->saw_processes |= is_processes;
  if (json_skip_mark(&walk->rest, ']')) return NULL;
  do {
    problem = read_value(walk, is_processes);
  } while (!problem && json_skip_mark(&walk->rest, ','));
  return problem ? problem : json_expect_mark(&walk->rest, ']');
}

static const char *read_object(Walk *walk) {
  if (walk->rest.size == 0) return "it is empty";
  if (!json_skip_mark(&walk->rest, '{')) return "it is not a JSON object";
  const char *problem = NULL;
  if (!json_skip_mark(&walk->rest, '}')) {
    do {
      problem = read_member(walk);
    } while (!problem && json_skip_mark(&walk->rest, ','));
    if (!problem) problem = json_expect_mark(&walk->rest, '}');
  }
  if (problem) return problem;
  if (walk->rest.size > 0) return "text follows the JSON object";
  return walk->saw_processes ? NULL : "it has no \"processes\" array";
}

const char *reply_read(Text reply, CommandSink *sink, void *context) {
  Buffer normalized = {0};
  size_t offset;
  const char *problem = json_normalize(reply, &normalized, &offset);
  if (problem && offset == 0) problem = "it is not JSON";
  Walk walk = {buffer_text(&normalized), problem ? NULL : json_reader_new(), sink, context, false};
  if (walk.reader) {
    problem = read_object(&walk);
    json_tokener_free(walk.reader);
  } else if (!problem) {
    problem = "not enough memory";
  }
  buffer_free(&normalized);
  return problem;
}
