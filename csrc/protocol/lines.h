// Turns one stream's writes into log lines: joined, split at each LF or CR, and cut.
#pragma once

#include "base/buffer.h"

typedef enum { STREAM_STDOUT, STREAM_STDERR } Stream;

typedef struct Lines {
  // Gets each line that is not blank. `cut` says that its end is missing. A line that could not
  // be held for want of memory has NULL data.
  void (*emit)(struct Lines *lines, Text line, bool cut);
  void *owner;
  Stream stream;
  size_t max_characters;
  Buffer partial;
} Lines;

// With `ends_line`, acts as if a line feed followed the text.
void lines_write(Lines *lines, Text text, bool ends_line);

// Emits an unfinished line and frees the memory.
void lines_flush(Lines *lines);
