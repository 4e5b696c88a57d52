#include "protocol/lines.h"

#include "base/utf8.h"

enum { KEPT_CAPACITY = 4096 };

static Text without_returns(Text line) {
  while (line.size > 0 && line.data[line.size - 1] == '\r') line.size--;
  return line;
}

// Holds no more than is sure to exceed the longest line, however much is written.
static void hold(Lines *lines, Text text) {
  Buffer *partial = &lines->partial;
  size_t room = 4 * (lines->max_characters + 1) - partial->size;
  buffer_add(partial, (Text){text.data, text.size < room ? text.size : room});
  // The last byte stands for all that is left out, so that trimming cannot hide the cut.
  if (text.size > room && !partial->failed && without_returns(text).size > room)
    partial->data[partial->size - 1] = '.';
}

// Most lines are short, and begin with a visible ASCII character.
static inline bool needs_no_work(const Lines *lines, Text line) {
  return line.size > 0 && line.size <= lines->max_characters && (signed char)line.data[0] > ' ' &&
         line.data[line.size - 1] != '\r';
}

static void emit(Lines *lines, Text line) {
  line = without_returns(line);
  size_t kept = utf8_prefix_size(line, lines->max_characters);
  bool cut = kept < line.size;
  if (cut || !utf8_is_blank(line)) lines->emit(lines, (Text){line.data, kept}, cut);
}

static void end_line(Lines *lines, Text last_piece) {
  if (lines->partial.size == 0 && !lines->partial.failed) {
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

void lines_write(Lines *lines, Text text, bool ends_line) {
  const char *feed = memchr(text.data, '\n', text.size);
  bool is_whole = ends_line && !feed && lines->partial.size == 0 && !lines->partial.failed;
  if (is_whole && needs_no_work(lines, text)) {
    lines->emit(lines, text, false);
    return;
  }
  for (; feed; feed = memchr(text.data, '\n', text.size)) {
    size_t size = (size_t)(feed - text.data);
    end_line(lines, (Text){text.data, size});
    text = (Text){feed + 1, text.size - size - 1};
  }
  if (ends_line)
    end_line(lines, text);
  else
    hold(lines, text);
}

void lines_flush(Lines *lines) {
  end_line(lines, TEXT(""));
  buffer_free(&lines->partial);
}
