#include "protocol/backlog.h"

#include <stdlib.h>

enum { SMALLEST_CHUNK = 256, LARGEST_CHUNK = 65536 };

// Never empty: the chunk is freed with its last line.
struct Chunk {
  Chunk *next;
  size_t start, end, capacity, lines;
  int64_t last_sequence;
  _Alignas(Line) char bytes[];
};

// Overflow drops whole chunks, so each is a small share of the backlog. It fits a whole number of
// lines like this one.
static Chunk *add_chunk(Backlog *backlog, size_t footprint, Allocate *allocate) {
  size_t wanted = SMALLEST_CHUNK + backlog->bytes / 8;
  if (wanted > LARGEST_CHUNK) wanted = LARGEST_CHUNK;
  size_t capacity = footprint > wanted ? footprint : wanted - wanted % footprint;
  Chunk *chunk = allocate(sizeof *chunk + capacity);
  if (!chunk) return NULL;
  *chunk = (Chunk){.capacity = capacity};
  *(backlog->newest ? &backlog->newest->next : &backlog->oldest) = chunk;
  backlog->newest = chunk;
  backlog->bytes += sizeof *chunk + capacity;
  return chunk;
}

bool backlog_push(Backlog *backlog, const Line *line, const char *text, Allocate *allocate) {
  size_t footprint = line_footprint(line);
  Chunk *chunk = backlog->newest;
  if (!chunk || chunk->capacity - chunk->end < footprint)
    chunk = add_chunk(backlog, footprint, allocate);
  if (!chunk) return false;
  memcpy(chunk->bytes + chunk->end, line, sizeof *line);
  memcpy(chunk->bytes + chunk->end + sizeof *line, text, line->size);
  chunk->end += footprint;
  chunk->lines++;
  chunk->last_sequence = line->sequence;
  return true;
}

static void remove_chunk(Backlog *backlog, Release *release) {
  Chunk *chunk = backlog->oldest;
  size_t size = sizeof *chunk + chunk->capacity;
  backlog->oldest = chunk->next;
  if (!chunk->next) backlog->newest = NULL;
  backlog->bytes -= size;
  release ? release(chunk, size) : free(chunk);
}

size_t backlog_drop_chunk(Backlog *backlog, int64_t *last_sequence) {
  size_t lines = backlog->oldest->lines;
  *last_sequence = backlog->oldest->last_sequence;
  remove_chunk(backlog, NULL);
  return lines;
}

void backlog_pop(Backlog *backlog, Release *release) {
  Chunk *chunk = backlog->oldest;
  chunk->start += line_footprint((const Line *)(chunk->bytes + chunk->start));
  if (--chunk->lines == 0) remove_chunk(backlog, release);
}

static Cursor first_of(const Chunk *chunk) {
  return (Cursor){chunk, chunk ? chunk->start : 0};
}

Cursor backlog_begin(const Backlog *backlog) {
  return first_of(backlog->oldest);
}

const Line *cursor_line(Cursor cursor) {
  return cursor.chunk ? (const Line *)(cursor.chunk->bytes + cursor.offset) : NULL;
}

void cursor_advance(Cursor *cursor) {
  const Chunk *chunk = cursor->chunk;
  cursor->offset += line_footprint((const Line *)(chunk->bytes + cursor->offset));
  if (cursor->offset == chunk->end) *cursor = first_of(chunk->next);
}
