#include "worker/heartbeat.h"

#include "os/clock.h"
#include "protocol/reply.h"

#define EAGER_DELAY 0.1

enum { MAX_PROBE_REPLY = 1 << 20 };

static void on_probe_done(Transfer *probe) {
  Heartbeat *heartbeat = probe->owner;
  Roster *roster = heartbeat->exchange->roster;
  bool healthy = transfer_succeeded(probe, &heartbeat->probe_failure);
  transfer_close(probe);
  heartbeat->may_beat = heartbeat->probe_mode == PROBE_ADVISORY ||
                        (heartbeat->probe_mode == PROBE_REQUIRED && healthy);
  atomic_store(&heartbeat->probed, true);
  // Either way Lua wakes. The first beat follows at once, and reports a real outage.
  if (healthy)
    roster_note(roster, "debug", "Core passed the health check");
  else
    roster_note(roster, "debug", "Core failed the health check (%s)",
                heartbeat->probe_failure.message);
}

static BeatResult classify(const Transfer *beat) {
  if (beat->status == 413) return BEAT_TOO_LARGE;
  long request_bytes = 0;
  curl_easy_getinfo(beat->easy, CURLINFO_REQUEST_SIZE, &request_bytes);
  return beat->code == CURLE_OPERATION_TIMEDOUT && request_bytes > 0 ? BEAT_TIMED_OUT : BEAT_FAILED;
}

static void on_beat_done(Transfer *beat) {
  Heartbeat *heartbeat = beat->owner;
  Failure failure;
  if (transfer_succeeded(beat, &failure)) {
    heartbeat->healthy = exchange_receive(heartbeat->exchange, &beat->reply);
  } else {
    heartbeat->healthy = false;
    exchange_fail(heartbeat->exchange, classify(beat), &failure);
  }
  if (!heartbeat->healthy) buffer_free(&beat->reply); // it may have been huge
  heartbeat->last_settled = clock_now();
}

bool heartbeat_open(Heartbeat *heartbeat, const char *health_url, const char *beat_url,
                    const HttpOptions *options) {
  heartbeat->last_settled = -NEVER;
  heartbeat->probe = (Transfer){.done = on_probe_done, .owner = heartbeat};
  heartbeat->beat = (Transfer){.done = on_beat_done, .owner = heartbeat};
  transfer_open(&heartbeat->probe, health_url, options, MAX_PROBE_REPLY);
  transfer_open_json(&heartbeat->beat, beat_url, options, REPLY_MAX_BYTES);
  return !heartbeat->probe.broken && !heartbeat->beat.broken;
}

static void send_beat(Heartbeat *heartbeat, bool final) {
  Text request = exchange_compose(heartbeat->exchange, final);
  if (request.data) {
    transfer_set_body(&heartbeat->beat, request);
    loop_send(heartbeat->loop, &heartbeat->beat);
    return;
  }
  exchange_fail(heartbeat->exchange, BEAT_FAILED, &(Failure){"network", 0, "not enough memory"});
  heartbeat->healthy = false;
  heartbeat->last_settled = clock_now();
}

static double serve(Heartbeat *heartbeat, double now, bool has_news) {
  if (!heartbeat->probe_sent) {
    heartbeat->probe_sent = true;
    loop_send(heartbeat->loop, &heartbeat->probe);
  }
  if (!heartbeat->may_beat || heartbeat->beat.active) return NEVER;
  double delay = has_news && heartbeat->healthy ? EAGER_DELAY : heartbeat->interval;
  if (now >= heartbeat->last_settled + delay) send_beat(heartbeat, false);
  return heartbeat->beat.active ? NEVER : heartbeat->last_settled + delay;
}

// The beat in flight, the bodies and the final beat all share one deadline.
static double drain(Heartbeat *heartbeat, double now, double deadline, bool bodies_ended) {
  Transfer *beat = &heartbeat->beat;
  loop_abort(heartbeat->loop, &heartbeat->probe);
  if (now < deadline && !beat->active && bodies_ended && !heartbeat->final_sent) {
    heartbeat->final_sent = true;
    transfer_never_replay(beat);
    send_beat(heartbeat, true);
  }
  if (now < deadline && (beat->active || !heartbeat->final_sent)) return deadline;

  if (beat->active) {
    loop_abort(heartbeat->loop, beat);
    exchange_fail(heartbeat->exchange, BEAT_FAILED,
                  &(Failure){"timeout", 0, "timeout: no reply within the shutdown budget"});
  }
  roster_end_shutdown(heartbeat->exchange->roster);
  return NEVER;
}

double heartbeat_advance(Heartbeat *heartbeat, double now) {
  Roster *roster = heartbeat->exchange->roster;
  roster_lock(roster);
  Phase phase = roster->phase;
  double deadline = roster->deadline;
  bool has_news = roster->eager && roster->news, bodies_ended = roster->in_flight == 0;
  roster_unlock(roster);
  if (phase == PHASE_SERVING) return serve(heartbeat, now, has_news);
  return phase == PHASE_DRAINING ? drain(heartbeat, now, deadline, bodies_ended) : NEVER;
}

void heartbeat_give_up(Heartbeat *heartbeat) {
  Roster *roster = heartbeat->exchange->roster;
  roster_lock(roster);
  bool draining = roster->phase == PHASE_DRAINING;
  roster_unlock(roster);
  if (draining) drain(heartbeat, NEVER, NEVER, false);
}

void heartbeat_close(Heartbeat *heartbeat) {
  loop_abort(heartbeat->loop, &heartbeat->probe);
  loop_abort(heartbeat->loop, &heartbeat->beat);
  transfer_close(&heartbeat->probe);
  transfer_close(&heartbeat->beat);
  buffer_free(&heartbeat->beat.reply);
}
