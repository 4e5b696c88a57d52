// The Cheetah outbox as a Lua object.
#include "cheetah/outbox.h"

#include <stdio.h>

#include "binding/engine_ref.h"

#define OUTBOX_CLASS "synapsys.outbox"

typedef struct {
  Outbox *outbox;
} OutboxRef;

static bool is_open(const OutboxRef *ref) {
  return ref->outbox && !is_inherited(ref->outbox->generation);
}

static Outbox *check_outbox(lua_State *L) {
  const OutboxRef *ref = check_self(L);
  if (!is_open(ref)) luaL_error(L, "[Synapsys] the Cheetah client is closed");
  return ref->outbox;
}

// Arguments: the URL, the HTTP options and the queue's size.
static int outbox_create(lua_State *L) {
  const char *url = luaL_checkstring(L, 1);
  size_t max_bytes = (size_t)luaL_checknumber(L, 3);
  HttpOptions options = check_http_options(L, 2);
  OutboxRef *ref = new_object(L, OUTBOX_CLASS, sizeof *ref);
  ref->outbox = outbox_new(url, &options, max_bytes);
  return ref->outbox ? 1 : push_system_failure(L, "cannot start the delivery thread");
}

// False after a fork, too.
static int outbox_is_open(lua_State *L) {
  lua_pushboolean(L, is_open(check_self(L)));
  return 1;
}

// Arguments: the stream, the text, and its role.
static int outbox_push_method(lua_State *L) {
  static const char *const roles[] = {"essential", "expendable", "latest", "last", NULL};
  Text stream = check_text(L, 2), text = check_text(L, 3);
  Role role = (Role)luaL_checkoption(L, 4, "essential", roles);
  PushResult result = outbox_push(check_outbox(L), stream, text, role);
  if (result != PUSH_QUEUED)
    return push_failure(L, result == PUSH_FULL ? "the queue is full" : "not enough memory");
  lua_pushboolean(L, true);
  return 1;
}

static void free_message(void *message) {
  message_free(message);
}

// Returns nothing, or a refused message's text, the status and the reply.
static int outbox_next_refused(lua_State *L) {
  if (!atomic_load(&check_outbox(L)->has_refused)) return 0;
  Guard *guard = new_guard(L, free_message);
  const OutboxRef *ref = lua_touserdata(L, 1); // which a finalizer may just have closed
  const Message *refused = guard->object = is_open(ref) ? outbox_take_refused(ref->outbox) : NULL;
  if (!refused) return 0;
  push_text(L, (Text){refused->text, refused->size});
  lua_pushinteger(L, refused->status);
  push_text(L, buffer_text(&refused->reply));
  guard_release(guard);
  return 3;
}

// Returns whether the outage has changed, and then its cause unless it is over.
static int outbox_next_outage(lua_State *L) {
  Outage outage;
  bool changed = outbox_take_outage(check_outbox(L), &outage);
  lua_pushboolean(L, changed);
  lua_pushstring(L, changed && outage.under_way ? outage.latest.message : NULL);
  return 2;
}

// Returns the messages accepted so far, queued, delivered and dropped, and why the last try failed.
static int outbox_counts(lua_State *L) {
  Outbox *outbox = check_outbox(L);
  pthread_mutex_lock(&outbox->lock);
  const MessageQueue *queue = &outbox->queue;
  int64_t counts[] = {queue->last_serial, queue->queued, outbox->delivered, queue->dropped};
  Failure failure = outbox->last_failure;
  pthread_mutex_unlock(&outbox->lock);
  for (int i = 0; i < 4; i++) lua_pushinteger(L, (lua_Integer)counts[i]);
  lua_pushstring(L, failure.cause ? failure.message : NULL);
  return 5;
}

// Whether the first so many messages have all left the queue.
static int outbox_has_passed(lua_State *L) {
  Outbox *outbox = check_outbox(L);
  int64_t serial = luaL_checkinteger(L, 2);
  pthread_mutex_lock(&outbox->lock);
  bool passed = message_queue_has_passed(&outbox->queue, serial);
  pthread_mutex_unlock(&outbox->lock);
  lua_pushboolean(L, passed);
  return 1;
}

static int outbox_pollfd(lua_State *L) {
  lua_pushinteger(L, check_outbox(L)->on_refusal.listener);
  return 1;
}

static int outbox_close_method(lua_State *L) {
  OutboxRef *ref = check_self(L);
  if (is_open(ref)) outbox_close(ref->outbox);
  ref->outbox = NULL;
  return 0;
}

// Nobody is left to return an error to, and the loss must not be silent.
static int outbox_collect(lua_State *L) {
  const OutboxRef *ref = check_self(L);
  if (is_open(ref)) {
    pthread_mutex_lock(&ref->outbox->lock);
    const MessageQueue *queue = &ref->outbox->queue;
    bool loses_messages = queue->queued > 0 || !list_is_empty(&queue->refused);
    pthread_mutex_unlock(&ref->outbox->lock);
    if (loses_messages)
      fputs("[Synapsys] a Cheetah client ended with undelivered messages; call client:close()\n",
            stderr);
  }
  return outbox_close_method(L);
}

void open_outbox(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"is_open", outbox_is_open},
      {"push", outbox_push_method},
      {"next_refused", outbox_next_refused},
      {"counts", outbox_counts},
      {"has_passed", outbox_has_passed},
      {"pollfd", outbox_pollfd},
      {"next_outage", outbox_next_outage},
      {"close", outbox_close_method},
      {NULL, NULL},
  };
  define_class(L, OUTBOX_CLASS, methods, outbox_collect);
  lua_pushcfunction(L, outbox_create);
  lua_setfield(L, -2, "outbox");
}
