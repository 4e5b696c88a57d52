#include "protocol/reply.h"

#include "json/value.h"

typedef struct {
  JsonReader reader;
  Buffer name; // room to unescape one
  CommandSink *sink;
  void *context;
} Walk;

static Desired desired_of(const JsonValue *name) {
  if (json_is_word(name, TEXT("idle"))) return DESIRED_IDLE;
  if (json_is_word(name, TEXT("running"))) return DESIRED_RUNNING;
  return json_is_word(name, TEXT("stopping")) ? DESIRED_STOPPING : DESIRED_UNKNOWN;
}

static void offer(Walk *walk, const JsonValue *name, Command command) {
  if (!name->escaped)
    walk->sink(walk->context, name->text, command);
  else if (buffer_reserve(&walk->name, name->text.size))
    walk->sink(walk->context, json_unescape(name, walk->name.data), command);
}

static void read_entry(Walk *walk, JsonValue *entry) {
  JsonValue name = {0}, desired = {0}, token = {0}, run_id = {0};
  for (JsonValue key, value; json_next(&walk->reader, entry, &key, &value);) {
    json_skip(&walk->reader, &value);
    if (json_is_word(&key, TEXT("name"))) name = value;
    if (json_is_word(&key, TEXT("desiredState"))) desired = value;
    if (json_is_word(&key, TEXT("desiredToken"))) token = value;
    if (json_is_word(&key, TEXT("runId"))) run_id = value;
  }
  Command command = {.desired = desired_of(&desired)};
  command.run_id.known = json_to_integer(&run_id, &command.run_id.value);
  if (name.kind == JSON_IS_STRING && json_to_integer(&token, &command.token))
    offer(walk, &name, command);
}

static void read_entries(Walk *walk, JsonValue *entries) {
  for (JsonValue entry; json_next(&walk->reader, entries, NULL, &entry);) {
    if (entry.kind == JSON_IS_OBJECT)
      read_entry(walk, &entry);
    else
      json_skip(&walk->reader, &entry);
  }
}

static const char *read_object(Walk *walk) {
  JsonReader *reader = &walk->reader;
  JsonValue object;
  if (!json_read(reader, &object))
    return reader->start + reader->spaces == reader->end ? "it is empty" : "it is not JSON";
  if (object.kind != JSON_IS_OBJECT) return "it is not a JSON object";
  bool saw_processes = false;
  for (JsonValue key, value; json_next(reader, &object, &key, &value);) {
    if (value.kind == JSON_IS_ARRAY && json_is_word(&key, TEXT("processes"))) {
      saw_processes = true;
      read_entries(walk, &value);
    } else {
      json_skip(reader, &value);
    }
  }
  if (json_finish(reader)) return reader->problem;
  if (walk->name.failed) return "not enough memory";
  return saw_processes ? NULL : "it has no \"processes\" array";
}

const char *reply_read(Text reply, CommandSink *sink, void *context) {
  Walk walk = {.reader = json_reader(reply), .sink = sink, .context = context};
  const char *problem = read_object(&walk);
  buffer_free(&walk.name);
  return problem;
}
