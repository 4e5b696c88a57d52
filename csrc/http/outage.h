// Whether a server is out of reach, so that the log hears of an outage once: when it begins, when
// its cause changes and when it ends. A zeroed one is not under way.
#pragma once

#include "http/transfer.h"

typedef struct {
  bool under_way;
  Failure latest; // outlasts the outage; no cause before the first
} Outage;

// True if this failure is news.
static inline bool outage_add(Outage *outage, const Failure *failure) {
  bool known = outage->under_way && outage->latest.detail == failure->detail &&
               strcmp(outage->latest.cause, failure->cause) == 0;
  *outage = (Outage){true, *failure};
  return !known;
}

// True if one was under way.
static inline bool outage_end(Outage *outage) {
  bool ended = outage->under_way;
  outage->under_way = false;
  return ended;
}
