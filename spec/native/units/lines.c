#include "protocol/lines.h"

#include "base/utf8.h"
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
  check_lines("a\rb\r\r\n", "a|b|");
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
}

// Seeded text, mostly valid, with a byte changed here and there.
static void counts_as_one_by_one(void) {
  static const char *const characters[] = {"a",
                                           " ",
                                           "\xD0\xB6",
                                           "\xE0\xA0\x80",
                                           "\xE6\x97\xA5",
                                           "\xED\x9F\xBF",
                                           "\xF0\x90\x80\x80",
                                           "\xF4\x8F\xBF\xBF"};
  static const unsigned char edges[] = {0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0,
                                        0xC1, 0xC2, 0xE0, 0xED, 0xF0, 0xF4, 0xF5, 0xFF};
  unsigned seed = 1;
  for (int round = 0; round < 20000; round++) {
    buffer_reset(&emitted, SIZE_MAX);
    while (emitted.size < 1500) buffer_add(&emitted, text_of(characters[rand_r(&seed) % 8]));
    for (int i = rand_r(&seed) % 4; i > 0; i--)
      emitted.data[rand_r(&seed) % 1500] = (char)edges[rand_r(&seed) % 16];
    size_t count = (size_t)rand_r(&seed) % 700, size = 0;
    uint32_t character;
    for (size_t i = 0; i < count && size < emitted.size; i++)
      size += utf8_read_any((Text){emitted.data + size, emitted.size - size}, &character);
    CHECK(utf8_prefix_size(buffer_text(&emitted), count) == size, "the cut is in the same place");
  }
}

const Unit lines_units[] = {
    {"line assembly joins writes, and splits at LF, CR or both", joins_and_splits},
    {"line assembly drops lines of Unicode white space", drops_blank_lines},
    {"line assembly cuts a long line between characters", cuts_on_a_boundary},
    {"line assembly marks a cut that follows white space", never_hides_a_cut},
    {"line assembly counts a long line's characters exactly", counts_as_one_by_one},
    {0},
};
