// Name lookups that outlast their transfers. libcurl leaves each to a thread of its own, and throws
// the answer away: a hung resolver would pile up threads, and a slow one would never be heard. So
// a scout repeats such a lookup with no time limit. Its answer lands in libcurl's cache, and until
// then few further lookups are allowed.
#pragma once

#include "base/list.h"
#include "http/transfer.h"

typedef struct Lookups {
  List scouts;
  size_t count;
} Lookups;

void lookups_init(Lookups *lookups);

// Before the transfer is sent: it then asks before each lookup.
void lookups_govern(Lookups *lookups, Transfer *transfer);

// The transfer has given up on its lookup. Returns a scout to send, which frees itself when it is
// done, or NULL.
Transfer *lookups_take_over(Lookups *lookups, const Transfer *transfer);

// A scout that is still out, or NULL.
Transfer *lookups_any_scout(const Lookups *lookups);
