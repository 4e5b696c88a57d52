// One run's undelivered lines, oldest first, packed into chunks.
#pragma once

#include "base/buffer.h"

// A line's text follows this header in memory.
typedef struct {
  int64_t sequence, time_ms;
  uint32_t size;
  uint8_t stream; // a Stream
  bool cut;
} Line;

typedef struct Chunk Chunk;

typedef struct {
  Chunk *oldest, *newest;
  size_t bytes; // the memory that the chunks take
} Backlog;

// A place in a backlog, valid until the backlog changes.
typedef struct {
  const Chunk *chunk;
  size_t offset;
} Cursor;

// Stand-ins for malloc and free, which may know more of the system.
typedef void *Allocate(size_t size);
typedef void Release(void *block, size_t size);

// False without memory.
bool backlog_push(Backlog *backlog, const Line *line, const char *text, Allocate *allocate);

// Removes the oldest line. A chunk that this empties goes to `release`, unless that is NULL.
void backlog_pop(Backlog *backlog, Release *release);

// Frees the oldest chunk. Returns how many lines it held, and the last one's sequence number.
size_t backlog_drop_chunk(Backlog *backlog, int64_t *last_sequence);

Cursor backlog_begin(const Backlog *backlog);
const Line *cursor_line(Cursor cursor); // NULL at the end
void cursor_advance(Cursor *cursor);

// The header and text together, padded so that the next header is aligned.
static inline size_t line_footprint(const Line *line) {
  return sizeof *line + ((line->size + 7) & ~(size_t)7);
}

static inline Text line_text(const Line *line) {
  return (Text){(const char *)(line + 1), line->size};
}
