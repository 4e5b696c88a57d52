#include "http/secrets.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"

// Lines that were written while a secret was in use may be sent after its release.
enum { KEPT_AFTER_RELEASE = 8 };

#define NOWHERE SIZE_MAX

typedef struct {
  Text text;
  uint64_t weight; // of all its bytes
} Needle;

struct Secret {
  Link link;
  size_t users;
  Needle needle;
  char bytes[];
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER; // nothing else is locked under it
static List secrets = {&secrets, &secrets};                // the latest released is last
static size_t count, in_use;
static uint64_t weights[256];

static void before_fork(void) {
  pthread_rwlock_wrlock(&lock);
}

static void after_fork_in_parent(void) {
  pthread_rwlock_unlock(&lock);
}

static void after_fork_in_child(void) {
  lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

static void set_up(void) {
  uint64_t state = 1;
  for (size_t byte = 0; byte < 256; byte++) {
    state = state * UINT64_C(6364136223846793005) + 1;
    weights[byte] = state ^ state >> 29;
  }
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static uint64_t weigh(Text text) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, set_up);
  uint64_t weight = 0;
  for (size_t i = 0; i < text.size; i++) weight += weights[(unsigned char)text.data[i]];
  return weight;
}

// Where the needle first starts, at `from` or later. The time that memmem takes would tell a
// sandboxed script which parts of a guess are right; a sliding sum reacts only to the whole.
static size_t find(const Needle *needle, Text text, size_t from) {
  const unsigned char *bytes = (const unsigned char *)text.data;
  size_t size = needle->text.size, at = from;
  if (from + size > text.size) return NOWHERE;
  uint64_t weight = 0;
  for (size_t i = 0; i < size; i++) weight += weights[bytes[from + i]];
  for (size_t last = text.size - size;; at++) {
    if (weight == needle->weight && memcmp(bytes + at, needle->text.data, size) == 0) return at;
    if (at == last) return NOWHERE;
    weight += weights[bytes[at + size]] - weights[bytes[at]];
  }
}

static Secret *secret_at(Link *link) {
  return LIST_ITEM(link, Secret, link);
}

Secret *secrets_add(Text text) {
  Secret *fresh = malloc(sizeof *fresh + text.size), *secret = fresh;
  if (!fresh) return NULL;
  *fresh = (Secret){.needle = {{fresh->bytes, text.size}, weigh(text)}};
  memcpy(fresh->bytes, text.data, text.size);

  pthread_rwlock_wrlock(&lock);
  for (Link *link = secrets.next; link != &secrets; link = link->next) {
    const Needle *known = &secret_at(link)->needle;
    if (known->weight == fresh->needle.weight && text_equals(known->text, text))
      secret = secret_at(link);
  }
  list_append(&secrets, &secret->link);
  count += secret == fresh;
  in_use += secret->users++ == 0;
  pthread_rwlock_unlock(&lock);
  if (secret != fresh) free(fresh);
  return secret;
}

void secrets_release(Secret *secret) {
  pthread_rwlock_wrlock(&lock);
  in_use -= --secret->users == 0;
  list_remove(&secret->link);
  list_append(&secrets, &secret->link);
  size_t kept = in_use > 0 ? in_use + KEPT_AFTER_RELEASE : 0;
  for (Link *link = secrets.next, *next; count > kept; link = next) {
    next = link->next;
    if (secret_at(link)->users > 0) continue;
    list_remove(link);
    free(secret_at(link));
    count--;
  }
  pthread_rwlock_unlock(&lock);
}

// Secrets may overlap, so their bytes are first marked, in a flag for each byte of the text.
static void mark(const Needle *needle, Text text, Buffer *flags) {
  for (size_t at = 0; (at = find(needle, text, at)) != NOWHERE; at++) {
    if (flags->size == 0) {
      if (!buffer_reserve(flags, text.size)) return;
      memset(flags->data, false, flags->size = text.size);
    }
    memset(flags->data + at, true, needle->text.size);
  }
}

Text secrets_mask(Text text, Text also, Buffer *scratch) {
  buffer_reset(scratch, SIZE_MAX);
  if (also.size > 0) mark(&(Needle){also, weigh(also)}, text, scratch);
  pthread_rwlock_rdlock(&lock);
  for (Link *link = secrets.next; link != &secrets; link = link->next)
    mark(&secret_at(link)->needle, text, scratch);
  pthread_rwlock_unlock(&lock);
  if (scratch->size == 0 && !scratch->failed) return text;

  for (size_t at = 0, end; at < text.size && !scratch->failed; at = end) {
    bool hidden = scratch->data[at];
    const char *change = memchr(scratch->data + at, !hidden, text.size - at);
    end = change ? (size_t)(change - scratch->data) : text.size;
    buffer_add(scratch, hidden ? TEXT("[token]") : (Text){text.data + at, end - at});
  }
  if (scratch->failed) return (Text){NULL, 0};
  return (Text){scratch->data + text.size, scratch->size - text.size};
}

size_t secrets_safe_cut(Text text, size_t size) {
  size_t safe = size;
  pthread_rwlock_rdlock(&lock);
  for (Link *link = secrets.next; link != &secrets; link = link->next) {
    const Needle *needle = &secret_at(link)->needle;
    size_t reach = needle->text.size - 1;
    Text around = {text.data, size + reach < text.size ? size + reach : text.size};
    size_t at = find(needle, around, size > reach ? size - reach : 0);
    if (at < safe) safe = at;
  }
  pthread_rwlock_unlock(&lock);
  return safe;
}
