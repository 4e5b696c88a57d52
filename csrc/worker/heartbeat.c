#include "worker/heartbeat.h"

#include "os/clock.h"
#include "protocol/reply.h"

#define EAGER_DELAY 0.1

enum { MAX_PROBE_REPLY = 1 << 20 };

// Either way Lua wakes. Without fail_fast the first beat follows, and reports a real outage.
static void end_probing(Heartbeat *heartbeat) {
  Roster *roster = heartbeat->exchange->roster;
  const Failure *failure = &heartbeat->probe_failure;
  heartbeat->may_beat = heartbeat->probe_mode == PROBE_ADVISORY ||
                        (heartbeat->probe_mode == PROBE_REQUIRED && !failure->cause);
  atomic_store(&heartbeat->probed, true);
  if (failure->cause)
    roster_note(roster, "debug", "Core failed the health check (%s)", failure->message);
  else
    roster_note(roster, "debug", "Core passed the health check");
}

static void on_probe_done(Transfer *probe) {
  Heartbeat *heartbeat = probe->owner;
  bool is_required = heartbeat->probe_mode == PROBE_REQUIRED;
  bool healthy = transfer_succeeded(probe, &heartbeat->probe_failure);
  transfer_close(probe);
  if (healthy && is_required && reply_is_page(buffer_text(&probe->reply)))
    heartbeat->probe_failure = (Failure){"reply", 0, "the health check got " WRONG_PATH_ADVICE};
  // The health check carries no token, so only a beat can show that it is right.
  heartbeat->may_beat = is_required && !heartbeat->probe_failure.cause;
  if (!heartbeat->may_beat) end_probing(heartbeat);
}

static BeatResult classify(const Transfer *beat) {
  long status = beat->status, request_bytes = 0;
  if (status == 413) return BEAT_TOO_LARGE;
  if (status == 408 || status == 500 || status == 502 || status == 504) return BEAT_BROKE_OFF;
  curl_easy_getinfo(beat->easy, CURLINFO_REQUEST_SIZE, &request_bytes);
  if (request_bytes == 0 || status >= 300) return BEAT_FAILED;
  return beat->code == CURLE_OPERATION_TIMEDOUT ? BEAT_TIMED_OUT : BEAT_BROKE_OFF;
}

static void settle(Heartbeat *heartbeat, bool healthy) {
  heartbeat->healthy = healthy;
  heartbeat->last_settled = clock_now();
  if (atomic_load(&heartbeat->probed) || heartbeat->final_sent) return;
  // Only this thread changes the outage.
  if (!healthy) heartbeat->probe_failure = heartbeat->exchange->roster->outage.latest;
  end_probing(heartbeat);
}

// The final beat prefers a new connection, since Core may be closing the kept one. But that needs
// descriptors, DNS and TLS, which the kept one does not.
static bool falls_back(Heartbeat *heartbeat) {
  if (!heartbeat->final_sent || heartbeat->beat.attempt.sent || heartbeat->fell_back) return false;
  heartbeat->fell_back = true;
  transfer_never_replay(&heartbeat->beat, false);
  sender_send(heartbeat->sender, &heartbeat->beat);
  return true;
}

static void on_beat_done(Transfer *beat) {
  Heartbeat *heartbeat = beat->owner;
  if (falls_back(heartbeat)) return;
  Failure failure;
  bool healthy = transfer_succeeded(beat, &failure);
  if (healthy)
    healthy = exchange_receive(heartbeat->exchange, &beat->reply);
  else
    exchange_fail(heartbeat->exchange, classify(beat), &failure);
  if (!healthy) buffer_free(&beat->reply); // it may have been huge
  settle(heartbeat, healthy);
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
    sender_send(heartbeat->sender, &heartbeat->beat);
    return;
  }
  exchange_fail(heartbeat->exchange, BEAT_FAILED, &(Failure){"network", 0, "not enough memory"});
  settle(heartbeat, false);
}

static double serve(Heartbeat *heartbeat, double now, bool has_news) {
  if (!heartbeat->probe_sent) {
    heartbeat->probe_sent = true;
    sender_send(heartbeat->sender, &heartbeat->probe);
  }
  if (!heartbeat->may_beat || heartbeat->beat.active) return NEVER;
  double delay = has_news && heartbeat->healthy ? EAGER_DELAY : heartbeat->interval;
  if (now >= heartbeat->last_settled + delay) send_beat(heartbeat, false);
  return heartbeat->beat.active ? NEVER : heartbeat->last_settled + delay;
}

static void abandon_beat(Heartbeat *heartbeat) {
  sender_abort(heartbeat->sender, &heartbeat->beat);
  exchange_fail(heartbeat->exchange, BEAT_FAILED,
                &(Failure){"timeout", 0, "timeout: no reply within the shutdown budget"});
}

typedef struct {
  double deadline, bodies_deadline;
  bool bodies_ended;
} Shutdown;

// The final beat waits for the beat in flight and for the bodies, but not into the time that is
// kept for it. Without it Core would repeat each start that it has not seen acknowledged.
static double drain(Heartbeat *heartbeat, double now, Shutdown shutdown) {
  Roster *roster = heartbeat->exchange->roster;
  Transfer *beat = &heartbeat->beat;
  sender_abort(heartbeat->sender, &heartbeat->probe);
  bool has_time = now < shutdown.deadline;
  if (has_time && !heartbeat->final_sent) {
    if (now < shutdown.bodies_deadline && (beat->active || !shutdown.bodies_ended))
      return shutdown.bodies_deadline;
    if (beat->active) abandon_beat(heartbeat);
    heartbeat->final_sent = true;
    transfer_never_replay(beat, true);
    send_beat(heartbeat, true);
  }
  if (has_time && beat->active) return shutdown.deadline;
  if (has_time && !shutdown.bodies_ended) {
    if (!heartbeat->final_over) roster_end_beats(roster);
    heartbeat->final_over = true;
    return shutdown.deadline;
  }
  if (beat->active) abandon_beat(heartbeat);
  roster_end_shutdown(roster);
  return NEVER;
}

double heartbeat_advance(Heartbeat *heartbeat, double now) {
  Roster *roster = heartbeat->exchange->roster;
  roster_lock(roster);
  Phase phase = roster->phase;
  Shutdown shutdown = {roster->deadline, roster->bodies_deadline, roster->in_flight == 0};
  bool has_news = roster->eager && roster->news;
  roster_unlock(roster);
  if (phase == PHASE_SERVING) return serve(heartbeat, now, has_news);
  return phase == PHASE_DRAINING ? drain(heartbeat, now, shutdown) : NEVER;
}

void heartbeat_give_up(Heartbeat *heartbeat) {
  Roster *roster = heartbeat->exchange->roster;
  roster_lock(roster);
  bool draining = roster->phase == PHASE_DRAINING;
  roster_unlock(roster);
  if (draining) drain(heartbeat, NEVER, (Shutdown){0});
}

void heartbeat_close(Heartbeat *heartbeat) {
  sender_abort(heartbeat->sender, &heartbeat->probe);
  sender_abort(heartbeat->sender, &heartbeat->beat);
  transfer_close(&heartbeat->probe);
  transfer_close(&heartbeat->beat);
  buffer_free(&heartbeat->beat.reply);
}
