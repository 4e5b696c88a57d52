#include "worker/engine.h"

#include <errno.h>
#include <stdlib.h>

#include "http/lifetime.h"
#include "os/clock.h"
#include "os/signals.h"

static void report_waits(void *owner, List *finished) {
  roster_report_waits(&((Engine *)owner)->roster, finished);
}

static void retain(void *owner) {
  engine_retain(owner);
}

static void release(void *owner) {
  engine_release(owner);
}

Engine *engine_new(size_t process_count, size_t max_log_bytes) {
  static const WaitsOwner waits_methods = {report_waits, retain, release};
  Engine *engine = calloc(1, sizeof *engine);
  if (!engine) return NULL;
  engine->references = 1;
  engine->generation = atomic_load(&fork_generation);
  bool ready = roster_init(&engine->roster, process_count, max_log_bytes);
  reactor_init(&engine->reactor);
  sender_init(&engine->sender, &engine->reactor);
  waits_init(&engine->waits, &waits_methods, engine);
  engine->heartbeat.sender = &engine->sender;
  engine->heartbeat.exchange = &engine->exchange;
  engine->watchdog.roster = &engine->roster;
  engine->watchdog.first_signal_at = NEVER;
  if (ready) return engine;
  engine_release(engine);
  return NULL;
}

void engine_retain(Engine *engine) {
  atomic_fetch_add(&engine->references, 1);
}

void engine_release(Engine *engine) {
  if (atomic_fetch_sub(&engine->references, 1) > 1) return;
  heartbeat_close(&engine->heartbeat);
  sender_close(&engine->sender);
  buffer_free(&engine->heartbeat.probe.reply);
  for (Link *link; (link = list_shift(&engine->roster.finished_waits));)
    wait_release(LIST_ITEM(link, Wait, link));
  waits_free(&engine->waits);
  exchange_free(&engine->exchange);
  roster_free(&engine->roster);
  reactor_free(&engine->reactor);
  free(engine);
}

static double advance(void *owner) {
  Engine *engine = owner;
  double now = clock_now();
  double watchdog_due = watchdog_advance(&engine->watchdog, now);
  return fmin(watchdog_due, heartbeat_advance(&engine->heartbeat, now));
}

static void wind_up(void *owner) {
  Engine *engine = owner;
  heartbeat_give_up(&engine->heartbeat);
  heartbeat_close(&engine->heartbeat);
  sender_close(&engine->sender);
}

bool engine_open(Engine *engine) {
  return engine->roster.to_lua.listener >= 0 || wakeup_open(&engine->roster.to_lua);
}

bool engine_start(Engine *engine, bool listen_for_signals) {
  static const ReactorOwner methods = {advance, wind_up, release};
  if (!engine_open(engine) || !reactor_open(&engine->reactor) || !sender_open(&engine->sender))
    return false;
  engine->roster.to_thread = engine->reactor.wakeup.ringer;
  engine->watchdog.signals_seen = signals_received();
  engine->watchdog.watches_signals = listen_for_signals;
  if (listen_for_signals && !signals_listen(engine->reactor.wakeup.ringer)) {
    errno = EAGAIN;
    return false;
  }
  engine->listens_for_signals = listen_for_signals;
  engine_retain(engine);
  if (reactor_start(&engine->reactor, &methods, engine)) return true;
  atomic_fetch_sub(&engine->references, 1);
  return false;
}

void engine_close(Engine *engine) {
  if (engine->listens_for_signals) signals_leave(engine->reactor.wakeup.ringer);
  engine->listens_for_signals = false;
  roster_lock(&engine->roster);
  engine->roster.to_thread = -1;
  roster_await_ring(&engine->roster);
  wakeup_close(&engine->roster.to_lua);
  roster_unlock(&engine->roster);
  waits_close(&engine->waits);
  reactor_stop(&engine->reactor);
}
