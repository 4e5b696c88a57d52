#include "protocol/lines.h"

#include "base/utf8.h"

enum { KEPT_CAPACITY = 4096 };

// Holds no more than is sure to exceed the longest line, however much is written.
static void hold(Lines *lines, Text text) {
  size_t room = 4 * (lines->max_characters + 1) - lines->partial.size;
  buffer_add(&lines->partial, (Text){text.data, text.size < room ? text.size : room});
}

// Most lines are short, and begin with a visible ASCII character.
static inline bool needs_no_work(const Lines *lines, Text line) {
  return line.size > 0 && line.size <= lines->max_characters && (signed char)line.data[0] > ' ';
}

static inline void emit(Lines *lines, Text line) {
  if (needs_no_work(lines, line)) {
    lines->emit(lines, line, false);
    return;
  }
  size_t kept = utf8_prefix_size(line, lines->max_characters);
  bool cut = kept < line.size;
  if (cut || !utf8_is_blank(line)) lines->emit(lines, (Text){line.data, kept}, cut);
}

static inline bool is_between_lines(const Lines *lines) {
  return lines->partial.size == 0 && !lines->partial.failed;
}

static void end_line(Lines *lines, Text last_piece) {
  if (is_between_lines(lines)) {
    emit(lines, last_piece);
    return;
  }
  hold(lines, last_piece);
  if (lines->partial.failed)
    lines->emit(lines, (Text){NULL, 0}, true);
  else
    emit(lines, buffer_text(&lines->partial));
  buffer_reset(&lines->partial, KEPT_CAPACITY);
}

static inline const char *find(char byte, const char *from, const char *end) {
  const char *found = memchr(from, byte, (size_t)(end - from));
  return found ? found : end;
}

// CR LF ends a line and then a blank one, which is dropped like any other.
void lines_write(Lines *lines, Text text, bool ends_line) {
  const char *at = text.data, *end = at + text.size;
  const char *feed = find('\n', at, end), *carriage_return = find('\r', at, end);
  if (ends_line && feed == end && carriage_return == end && is_between_lines(lines)) {
    emit(lines, text);
    return;
  }
  for (const char *stop; (stop = feed < carriage_return ? feed : carriage_return) != end;) {
    end_line(lines, (Text){at, (size_t)(stop - at)});
    at = stop + 1;
    if (stop == feed)
      feed = find('\n', at, end);
    else
      carriage_return = find('\r', at, end);
  }
  text = (Text){at, (size_t)(end - at)};
  if (ends_line)
    end_line(lines, text);
  else
    hold(lines, text);
}

void lines_flush(Lines *lines) {
  end_line(lines, TEXT(""));
  buffer_free(&lines->partial);
}
