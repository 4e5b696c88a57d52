// Any bytes, in any pieces, as a run's output: Core gets the lines that a naive reading gives.
// The first byte sets the longest line, and the second the size of the pieces.
#include "by_hand.h"

static bool is_valid(const char *bytes, size_t size) {
  json_t *string = json_stringn(bytes, size);
  bool valid = string != NULL;
  json_decref(string);
  return valid;
}

static bool could_be_completed(Text start) {
  for (const char *filler = "\x80\xBF"; *filler; filler++) {
    char bytes[4];
    memset(bytes, *filler, sizeof bytes);
    memcpy(bytes, start.data, start.size);
    for (size_t size = start.size + 1; size <= sizeof bytes; size++)
      if (is_valid(bytes, size)) return true;
  }
  return false;
}

// A broken character is as long as it could still have been completed, and at least a byte.
static Text take_character(Text *rest) {
  size_t size = 1;
  while (size < rest->size && !is_valid(rest->data, size) &&
         could_be_completed((Text){rest->data, size}) &&
         (is_valid(rest->data, size + 1) || could_be_completed((Text){rest->data, size + 1})))
    size++;
  Text character = {rest->data, size};
  *rest = (Text){rest->data + size, rest->size - size};
  return is_valid(character.data, size) ? character : TEXT("\uFFFD");
}

static bool is_space(Text character) {
  Text spaces = TEXT("\t\n\v\f\r\x1C\x1D\x1E\x1F \xC2\x85\u00A0\u1680\u2000\u2001\u2002\u2003\u2004"
                     "\u2005\u2006\u2007\u2008\u2009\u200A\u2028\u2029\u202F\u205F\u3000");
  return memmem(spaces.data, spaces.size, character.data, character.size) != NULL;
}

// False if the line is not to be sent.
static bool expect_message(Text line, size_t longest, Buffer *message) {
  bool blank = true;
  buffer_reset(message, SIZE_MAX);
  for (size_t count = 0; line.size > 0 && count < longest; count++) {
    Text character = take_character(&line);
    blank &= is_space(character);
    buffer_add(message, character);
  }
  if (line.size > 0) buffer_add(message, TEXT("\u2026"));
  return !blank || line.size > 0;
}

static void check_logs(const json_t *logs, Text output, size_t longest) {
  Buffer message = {0};
  size_t count = 0;
  for (size_t start = 0, end = 0; end <= output.size; end++) {
    if (end < output.size && output.data[end] != '\n' && output.data[end] != '\r') continue;
    if (expect_message((Text){output.data + start, end - start}, longest, &message)) {
      const json_t *line = json_array_get(logs, count++);
      CHECK(text_equals(text_at(line, "message"), buffer_text(&message)), "each line is right");
      CHECK(integer_at(line, "sequence") == (int64_t)count, "lines are numbered from 1");
    }
    start = end + 1;
  }
  CHECK(json_array_size(logs) == count, "there are no other lines");
  buffer_free(&message);
}

static void queue_line(Lines *lines, Text line, bool cut) {
  Roster *roster = lines->owner;
  roster_add_line(roster, &roster->slots[0], lines->stream, line, cut);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size < 2) return 0;
  size_t longest = 1 + (unsigned char)data[0] % 40, piece = 1 + (unsigned char)data[1];
  Text output = {data + 2, size - 2};
  Engine *engine = open_engine(output);
  start_process(engine, 0);
  engine->exchange.proven[0] = size; // so that one beat takes every line
  engine->exchange.pace.proven_bytes = 1 << 24;
  Lines lines = {queue_line, &engine->roster, (Stream)(piece % 2), longest, {0}};
  for (size_t at = 0; at < output.size; at += piece) {
    size_t left = output.size - at;
    lines_write(&lines, (Text){output.data + at, left < piece ? left : piece}, false);
  }
  lines_flush(&lines);
  json_t *beat = next_beat(engine);
  check_logs(json_object_get(beat, "logs"), output, longest);
  json_decref(beat);
  engine_release(engine);
  return 0;
}
