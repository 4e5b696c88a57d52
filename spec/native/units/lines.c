#include "protocol/lines.h"

#include "units.h"

static Buffer emitted;

static void record(Lines *lines, Text line, bool cut) {
  (void)lines;
  buffer_add(&emitted, line);
  buffer_add(&emitted, cut ? TEXT("~|") : TEXT("|"));
}

// Writes the text in pieces of every size. In `expected`, | ends a line and ~ marks a cut.
static void check_lines(const char *text, const char *expected) {
  size_t size = strlen(text);
  for (size_t piece = 1; piece <= size; piece++) {
    Lines lines = {.emit = record, .max_characters = 4};
    buffer_reset(&emitted, 0);
    for (size_t at = 0; at < size; at += piece) {
      lines_write(&lines, (Text){text + at, size - at < piece ? size - at : piece}, false);
      CHECK(lines.partial.size <= 20, "an unfinished line takes bounded memory");
    }
    lines_flush(&lines);
    CHECK(text_equals(buffer_text(&emitted), text_of(expected)), expected);
  }
}

static void joins_and_splits(void) {
  check_lines("one\ntwo\r\nend", "one|two|end|");
  check_lines("a\rb\r\r\n", "a\rb|");
}

static void drops_blank_lines(void) {
  check_lines("\n \t\n\r\n\xC2\xA0\xE3\x80\x80\n a\n", " a|");
}

static void cuts_on_a_boundary(void) {
  check_lines("abcd\r\nabcde\n", "abcd|abcd~|");
  check_lines("\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\xC3\xA9!\n",
              "\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\xC3\xA9~|");
}

static void never_hides_a_cut(void) {
  check_lines("                              text\n", "    ~|");
  check_lines("ab\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\rtext\n", "ab\r\r~|");
  check_lines("ab\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\r\n", "ab|");
}

const Unit lines_units[] = {
    {"line assembly joins writes, splits at LF and strips CR", joins_and_splits},
    {"line assembly drops lines of Unicode white space", drops_blank_lines},
    {"line assembly cuts a long line between characters", cuts_on_a_boundary},
    {"line assembly marks a cut that follows white space", never_hides_a_cut},
    {0},
};
