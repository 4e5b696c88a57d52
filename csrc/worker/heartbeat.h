// When heartbeats go: the probe, the fixed delay, eager beats and the final one. Native thread.
#pragma once

#include "io/sender.h"
#include "worker/exchange.h"

typedef enum {
  PROBE_ADVISORY, // beats follow whatever it finds
  PROBE_REQUIRED, // it includes the first beat, and more follow only a success
  PROBE_ONLY,
} ProbeMode;

typedef struct {
  Sender *sender;
  Exchange *exchange;
  double interval;
  ProbeMode probe_mode;

  Transfer probe, beat;
  bool probe_sent, may_beat, healthy, final_sent, fell_back, final_over;
  double last_settled;

  // The host's thread may read the probe's status, reply and failure once this is set.
  atomic_bool probed;
  Failure probe_failure; // no cause after a success
} Heartbeat;

// Before the thread starts. False if libcurl refused.
bool heartbeat_open(Heartbeat *heartbeat, const char *health_url, const char *beat_url,
                    const HttpOptions *options);

// Sends what is due, and returns when to call again.
double heartbeat_advance(Heartbeat *heartbeat, double now);

// Ends a shutdown that Lua has stopped waiting for, so that its losses are still reported.
void heartbeat_give_up(Heartbeat *heartbeat);
void heartbeat_close(Heartbeat *heartbeat);
